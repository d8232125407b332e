// Prints a hash of what an expression gives on many inputs: integers a, b, c; floats x, y, z; doubles p, q, r;
// and scalars i, j. Vectors have BITS bits.
#include <stdio.h>
#include <x86intrin.h>

typedef long long Integers __attribute__((vector_size(BITS / 8)));
typedef float Floats __attribute__((vector_size(BITS / 8)));
typedef double Doubles __attribute__((vector_size(BITS / 8)));

static Integers a, b, c;
static Floats x, y, z;
static Doubles p, q, r;
static unsigned long long i, j, state = 1, hash;
static int memory[64];

static unsigned long long next(void) {
    state = state * 6364136223846793005 + 1442695040888963407;
    return state ^ state >> 29;
}

__attribute__((noinline)) static void refill(int round) {
    unsigned long long mask = round % 3 == 0 ? -1 : round % 3 == 1 ? 0x0303030303030303 : 15;
    for (int lane = 0; lane < BITS / 64; lane++) {
        a[lane] = next() & (round & 1 ? mask : -1), b[lane] = next() & mask, c[lane] = next();
        p[lane] = (int)next() % 99 / 8.0, q[lane] = (int)next() % 9 / 2.0 + 0.25, r[lane] = (int)next() / 7.0;
    }
    for (int lane = 0; lane < BITS / 32; lane++)
        x[lane] = (int)next() % 99 / 8.0f, y[lane] = (int)next() % 9 / 2.0f + 0.25f, z[lane] = (int)next() / 7.0f;
    for (int at = 0; at < 64; at++) memory[at] = next();
    i = next(), j = next() & mask;
}

__attribute__((noinline)) static void mix(const void *bytes, int size) {
    for (int at = 0; at < size; at++) hash = hash * 131 + ((const unsigned char *)bytes)[at];
}

#define T(...)                                        \
    for (int round = hash = 0; round < 12; round++) { \
        refill(round);                                \
        __auto_type result = (__VA_ARGS__);           \
        mix(&result, sizeof result);                  \
        mix(memory, sizeof memory);                   \
    }                                                 \
    printf("%llx %s\n", hash, #__VA_ARGS__);
