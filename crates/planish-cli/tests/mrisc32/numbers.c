// Arithmetic that is legalized or calls the library. Each operation prints a hash of what it gives on many inputs.
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef _BitInt(128) Wide;
typedef unsigned _BitInt(128) Unsigned;

static unsigned long long state = 1, hash, a, b;
static long long i, j;
static double p, q;
static float x, y;

static unsigned long long next(void) {
    state = state * 6364136223846793005 + 1442695040888963407;
    return state ^ state >> 29;
}

__attribute__((noinline)) static void refill(void) {
    a = next(), a >>= next() % 64, b = next(), b = b >> next() % 64 | 1;
    i = next(), i >>= next() % 63 + 1, j = next(), j = j >> next() % 64 | 1;
    p = i / 7.0, q = j / 1024.0, x = (int)next() / 8.0f, y = (int)next() % 999 + 0.25f;
}

static unsigned long long fold(Unsigned number) { return (number >> 64) * 131 + number; }

#define T(...)                                                                  \
    for (int round = hash = 0; round < 200; round++) {                          \
        refill();                                                               \
        __auto_type result = (__VA_ARGS__);                                     \
        unsigned char bytes[sizeof result];                                     \
        memcpy(bytes, &result, sizeof result);                                  \
        for (int at = 0; at < sizeof result; at++) hash = hash * 131 + bytes[at]; \
    }                                                                           \
    printf("%llx %s\n", hash, #__VA_ARGS__);

int main(void) {
    T(a + b) T(a - b) T(a * b) T(a / b) T(a % b) T(i / j) T(i % j) T(a / 10) T(i / 7) T(i % 1000)
    T(a << b % 64) T(a >> b % 64) T(i >> b % 64) T(a < b) T(i <= j) T(i < j ? i : j) T(__builtin_bswap64(a))
    T(__builtin_clzll(b)) T(__builtin_ctzll(b << 9)) T(__builtin_popcountll(a)) T(__builtin_rotateleft64(a, b))
    T(__builtin_mul_overflow(i, j, &i) + (unsigned long long)i) T(__builtin_add_overflow(a, -b, &a) + a)
    T(p + q) T(p - q) T(p * q) T(p / q) T(p < q) T(p >= q) T(p == q) T(-p) T(fabs(p)) T(sqrt(fabs(p))) T(floor(q))
    T(ceil(q)) T(trunc(q)) T((float)p) T((double)x) T((long long)p) T((unsigned long long)fabs(p)) T((double)a)
    T((float)a) T((float)i) T((double)(int)i) T((double)(unsigned)a) T((int)(x / 3.0)) T((long long)(x * y))
    T(x + y) T(x - y) T(x * y) T(x / y) T(x < y) T(x != y) T((int)x) T((unsigned)fabsf(x)) T((float)(unsigned)a)
    T(sqrtf(fabsf(x))) T(floorf(y)) T(__builtin_copysignf(x, y)) T(q / (p - p)) T(p * 0x1p-1070) T(p * 0x1p1000)
    T((double)((Wide)i * j)) T((float)((Wide)i * j)) T((double)((Unsigned)a * b)) T((float)((Unsigned)a << b % 65))
    T((double)-((Wide)a << b % 30)) T((float)(~(Unsigned)0 - a)) T(fold((Wide)(p * q))) T(fold((Wide)(1 / y)))
    T(fold((Wide)(x * y * 0x1p70f))) T(fold((Unsigned)(fabs(p) * 0x1p60))) T(fold((Unsigned)(fabsf(x) * y * y)))
}
