// Functions that both clang and Planish compile, under the names OWN(...), and calls to the OTHER(...) one's.
#include <stdarg.h>
#include <stdio.h>

typedef struct { double x; long y; } Mixed;
typedef struct { char bytes[21]; } Odd;
typedef struct { _Alignas(32) long words[50]; } Large;

Mixed OWN(many)(char a, short b, _Bool c, long d, long e, __int128 f, long g, float h, Mixed i) {
    return (Mixed){h + i.x, a + b + c + d + e + (long)(f >> 64) + (long)f + g + i.y};
}

Large OWN(memory)(Odd odd, long double wide, Large large) {
    large.words[0] = odd.bytes[20] + (long)wide;
    return large;
}

_Complex long double OWN(variadic)(int count, ...) {
    va_list list;
    va_start(list, count);
    _Complex long double total = 0;
    while (count--) __real__ total += va_arg(list, int), __imag__ total += va_arg(list, double);
    va_end(list);
    return total;
}

__attribute__((preserve_most)) long OWN(most)(long a) { return printf("most %ld\n", a); }

__attribute__((preserve_none)) long OWN(none)(long a, long b, long c, long d, long e, long f, long g) {
    return printf("none %ld\n", a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g);
}

__attribute__((ms_abi)) double OWN(windows)(int a, double b, long c, float d, long e, double f) {
    return printf("windows %g\n", a + b + c + d + e + f) + b;
}

#define DECLARE(name) __typeof__(OWN(name)) OTHER(name);
DECLARE(many) DECLARE(memory) DECLARE(variadic) DECLARE(most) DECLARE(none) DECLARE(windows)

void OWN(calls)(void) {
    Mixed mixed = OTHER(many)(-1, -2, 1, 4, 5, (__int128)6 << 64 | 7, 8, 9.5f, (Mixed){10.25, 11});
    Large large = OTHER(memory)((Odd){.bytes[20] = 3}, 40.5L, (Large){.words[49] = 77});
    _Complex long double total =
        OTHER(variadic)(10, 1, .5, 2, .25, 3, 1., 4, 2., 5, 4., 6, 8., 7, 16., 8, 32., 9, 64., 10, 128.);
    long most = OTHER(most)(mixed.y), none = OTHER(none)(1, 2, 3, 4, 5, 6, most);
    double windows = OTHER(windows)(1, mixed.x, 3, 4, none, 6);
    printf("%g %ld %ld %ld ", mixed.x, mixed.y, large.words[0], large.words[49]);
    printf("%Lg %Lg %ld %ld %g\n", __real__ total, __imag__ total, most, none, windows);
}
