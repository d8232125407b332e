// Wide and odd types cross calls as clang passes them.
// peer: wide_calls.c
// oracle: clang
#include <stdarg.h>
#include <stdio.h>

// Elsewhere `long double` is the 128-bit float. GCC 12's library for RISC-V has no conversions of 16-bit ones.
#ifndef __x86_64__
#define __float128 long double
#endif
#ifdef __riscv
#define _Float16 float
#endif

typedef float Float2 __attribute__((vector_size(8)));
typedef int Int8 __attribute__((vector_size(32)));

__int128 late(long a, long b, long c, long d, long e, __int128 wide, long f, __int128 other);
_BitInt(13) narrow(_BitInt(13) a, unsigned _BitInt(5) b);
_Float16 half(_Float16 a, __float128 b);
Float2 pair(Float2 a, Int8 b);
__int128 sum(int count, ...);

static void show(__int128 value) { printf("%lx %lx\n", (long)(value >> 64), (long)value); }

int main(void) {
    __int128 big = (__int128)0x123456789abcdef << 60;
    show(late(1, 2, 3, 4, 5, big, 6, -big / 3));
    show(narrow(-1000, 31));
    show(sum(4, big, (__int128)1, big * 3, (__int128)-5));
    Float2 floats = pair((Float2){1.5, 2.5}, (Int8){1, 2, 3, 4, 5, 6, 7, 8});
    printf("%g %g %g\n", (double)half(1.25, 3.5), floats[0], floats[1]);
    switch (late(0, 0, 0, 0, 0, big, 0, 0)) {
    case 0: return 1;
    case (__int128)0x123456789abcdef << 60: return 0;
    default: return 2;
    }
}
