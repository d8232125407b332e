// Every comparison of every scalar type, as a branch, a boolean and a choice, on the values where they differ.
// oracle: clang
#include <math.h>
#include <stdio.h>

#define OPAQUE __attribute__((noinline))
#define USES(name, T, test)                                                                    \
    OPAQUE static int name##_set(T a, T b) { return test; }                                    \
    OPAQUE static long name##_choose(T a, T b, long x, long y) { return test ? x : y; }        \
    OPAQUE static double name##_float(T a, T b, double x, double y) { return test ? x : y; }   \
    OPAQUE static void name##_branch(T a, T b) { if (test) putchar('y'); putchar('.'); }       \
    static void name(T a, T b) {                                                               \
        name##_branch(a, b);                                                                   \
        printf("%d%ld%g ", name##_set(a, b), name##_choose(a, b, 3, 4), name##_float(a, b, 5, 6)); \
    }
#define TYPE(name, T, extra, ...)                                                              \
    USES(name##_eq, T, a == b) USES(name##_ne, T, a != b) USES(name##_lt, T, a < b)            \
    USES(name##_ge, T, !(a < b)) USES(name##_le, T, a <= b) USES(name##_gt, T, a > b)          \
    USES(name##_neg, T, a < 0) USES(name##_big, T, a > 300) USES(name##_extra, T, (extra))     \
    static void name(void) {                                                                   \
        static volatile T values[] = {__VA_ARGS__};                                            \
        for (int i = 0; i < 25; i++, puts("")) {                                               \
            T a = values[i / 5], b = values[i % 5];                                            \
            name##_eq(a, b), name##_ne(a, b), name##_lt(a, b), name##_ge(a, b), name##_le(a, b); \
            name##_gt(a, b), name##_neg(a, b), name##_big(a, b), name##_extra(a, b);           \
        }                                                                                      \
    }

TYPE(i8, signed char, __builtin_mul_overflow(a, b, &a), -128, -1, 0, 1, 127)
TYPE(u8, unsigned char, __builtin_mul_overflow(a, b, &a), 0, 1, 127, 128, 255)
TYPE(i16, short, __builtin_sub_overflow(a, b, &a), -32768, -1, 0, 301, 32767)
TYPE(u16, unsigned short, a & 0x100, 0, 1, 300, 32768, 65535)
TYPE(i32, int, a >> (b & 31) & 1, -2147483647 - 1, -1, 0, 1, 2147483647)
TYPE(u32, unsigned, __builtin_add_overflow(a, b, &a), 0, 1, 300, 1u << 31, -1u)
TYPE(i64, long, a & 1L << 32, -1L << 63, -1, 0, 1L << 32, 301)
TYPE(u64, unsigned long, __builtin_mul_overflow(a, b, &a), 0, 1, 1UL << 32, 1UL << 63, -1UL)
TYPE(f32, float, islessgreater(a, b), -INFINITY, -0.0, 0, 301, NAN)
TYPE(f64, double, isunordered(a, b), -INFINITY, -0.0, 0, 301, NAN)
TYPE(f80, long double, !islessgreater(a, b), -INFINITY, -0.0, 0, 301, NAN)

int main(void) { i8(), u8(), i16(), u16(), i32(), u32(), i64(), u64(), f32(), f64(), f80(); }
