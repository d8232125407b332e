#include <stdarg.h>

// Elsewhere `long double` is the 128-bit float. GCC 12's library for RISC-V has no conversions of 16-bit ones.
#ifndef __x86_64__
#define __float128 long double
#endif
#ifdef __riscv
#define _Float16 float
#endif

typedef float Float2 __attribute__((vector_size(8)));
typedef int Int8 __attribute__((vector_size(32)));

__int128 late(long a, long b, long c, long d, long e, __int128 wide, long f, __int128 other) {
    return a + b * 2 + c * 3 + d * 4 + e * 5 + wide + f * 6 + other * 7;
}
_BitInt(13) narrow(_BitInt(13) a, unsigned _BitInt(5) b) { return a / 3 + b; }
_Float16 half(_Float16 a, __float128 b) { return a * (_Float16)b; }
Float2 pair(Float2 a, Int8 b) { return a * (Float2){b[1], b[6]}; }

__int128 sum(int count, ...) {
    va_list list;
    __int128 total = 0;
    va_start(list, count);
    while (count--) total = total * 3 + va_arg(list, __int128);
    return total;
}
