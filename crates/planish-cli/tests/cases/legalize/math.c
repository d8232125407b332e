// Intrinsics that become calls of the C library, in each format.
// clang: -fno-math-errno
// oracle: clang
#include <math.h>
#include <stdio.h>

#define ALL(type, s)                                                                                       \
    do {                                                                                                   \
        volatile type x = -2.625, y = 1.5;                                                                 \
        volatile int n = 3;                                                                                \
        int exponent;                                                                                      \
        type whole, fraction = __builtin_modf##s(x, &whole), scaled = __builtin_frexp##s(x, &exponent);    \
        printf("%.5Lf %.5Lf %.5Lf %d\n", (long double)whole, (long double)fraction, (long double)scaled, exponent); \
        printf("%.5Lf %.5Lf ", (long double)__builtin_sin##s(x), (long double)__builtin_pow##s(y, x));     \
        printf("%.5Lf %.5Lf ", (long double)__builtin_log2##s(y), (long double)__builtin_ldexp##s(x, n));  \
        printf("%ld %lld\n", __builtin_lround##s(x), __builtin_llrint##s(y));                              \
    } while (0)

int main(void) {
    ALL(float, f);
    ALL(double, );
    ALL(long double, l);
#ifdef __x86_64__ // Elsewhere that is `long double`.
    ALL(__float128, f128);
#endif
    volatile double base = 1.5;
    volatile int power = -3;
    printf("%g %g %g\n", __builtin_powi(base, 5), __builtin_powi(base, -2), __builtin_powi(base, power));
}
