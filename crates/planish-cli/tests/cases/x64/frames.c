// Frames that are dynamic, over-aligned, probed, protected or left by a long jump.
// targets: x86_64
// oracle: clang
// clang: -fstack-protector-strong -fstack-clash-protection
// flags:
// flags: --frame-pointer all
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define OPAQUE __attribute__((noinline))

OPAQUE static long fill(char *bytes, long size, long align, long a, long b, long c, long d, long e) {
    memset(bytes, 1, size);
    return (uintptr_t)bytes % align + bytes[size - 1] + a + b + c + d + e;
}

OPAQUE static long aligned(long seed) {
    _Alignas(128) char bytes[40];
    return fill(bytes, sizeof bytes, 128, seed, 1, 2, 3, 4) + seed;
}

OPAQUE static long dynamic(long size) {
    _Alignas(64) char fixed[10];
    long total = 0;
    for (int turn = 1; turn < 4; turn++) {
        _Alignas(32) char bytes[size * turn];
        total += fill(bytes, size * turn, 32, total, 1, 2, 3, 4) + fill(fixed, 10, 64, 0, 0, 0, 0, bytes[0]);
    }
    return total;
}

OPAQUE static long large(long a, long b, long c, long d, long e, long f, long on_stack) {
    char pages[100000];
    return fill(pages, sizeof pages, 16, a, b, c, d, e) + f + on_stack;
}

static jmp_buf library_buffer;
static void *builtin_buffer[5];
OPAQUE static void leave(int builtin) { builtin ? __builtin_longjmp(builtin_buffer, 1) : longjmp(library_buffer, 1); }

OPAQUE static long resumed(long kept) {
    long before = aligned(kept);
    if (setjmp(library_buffer)) return before + kept;
    printf("%ld\n", dynamic(before) + aligned(before + 1));
    leave(0);
    return 0;
}

OPAQUE static long resumed_builtin(long kept) {
    if (__builtin_setjmp(builtin_buffer)) return kept;
    leave(1);
    return 0;
}

int main(void) {
    printf("%ld %ld %ld\n", aligned(1), dynamic(5000), large(1, 2, 3, 4, 5, 6, 7));
    printf("%ld %ld\n", resumed(9), resumed_builtin(11));
}
