/* The routines of libgcc for 64-bit division and for doubles, which round to nearest even, and a little of libm. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

static uint64_t divide(uint64_t dividend, uint64_t divisor, uint64_t *remainder) {
    uint64_t quotient = 0;
    if ((dividend | divisor) >> 32 == 0) {
        quotient = (uint32_t)dividend / (uint32_t)divisor;
        dividend = (uint32_t)dividend % (uint32_t)divisor;
    } else if (divisor != 0 && divisor <= dividend) {
        int steps = __builtin_clzll(divisor) - __builtin_clzll(dividend);
        for (divisor <<= steps; steps >= 0; steps--, divisor >>= 1) {
            quotient <<= 1;
            if (dividend >= divisor) dividend -= divisor, quotient++;
        }
    }
    *remainder = dividend;
    return quotient;
}

static uint64_t negated_if(bool is_negative, uint64_t value) { return is_negative ? -value : value; }
static uint64_t magnitude(int64_t value) { return negated_if(value < 0, value); }

uint64_t __udivdi3(uint64_t a, uint64_t b) { return divide(a, b, &a); }
uint64_t __umoddi3(uint64_t a, uint64_t b) { return divide(a, b, &a), a; }
int64_t __divdi3(int64_t a, int64_t b) { return negated_if((a ^ b) < 0, __udivdi3(magnitude(a), magnitude(b))); }
int64_t __moddi3(int64_t a, int64_t b) { return negated_if(a < 0, __umoddi3(magnitude(a), magnitude(b))); }

/* A number is `digits * 2^exponent`. The last bit of `digits` may stand for more that were lost. */
typedef struct { uint64_t digits; int exponent; bool is_negative; } Number;
typedef struct { int fraction_bits, exponent_bits; } Format;

#define DOUBLE ((Format){52, 11})
#define SINGLE ((Format){23, 8})
#define SIGN (1ull << 63)
#define INFINITE (0x7ffull << 52)

static uint64_t bits_of(double value) { return (union { double value; uint64_t bits; }){value}.bits; }
static double double_of(uint64_t bits) { return (union { uint64_t bits; double value; }){bits}.value; }
static uint32_t bits_of_single(float value) { return (union { float value; uint32_t bits; }){value}.bits; }
static float single_of(uint32_t bits) { return (union { uint32_t bits; float value; }){bits}.value; }

static bool is_nan(double x) { return (bits_of(x) & ~SIGN) > INFINITE; }
static bool is_infinite(double x) { return (bits_of(x) & ~SIGN) == INFINITE; }
static bool is_zero(double x) { return (bits_of(x) & ~SIGN) == 0; }
static int least_exponent(Format format) { return 2 - (1 << (format.exponent_bits - 1)) - format.fraction_bits; }

static uint64_t shift_sticky(uint64_t digits, int count) {
    return count > 63 ? digits != 0 : digits >> count | ((digits & ~(~0ull << count)) != 0);
}

/* A finite number, with its first digit in bit 62. */
static Number unpack(uint64_t bits, Format format) {
    int biased = bits >> format.fraction_bits & ((1 << format.exponent_bits) - 1);
    uint64_t digits = (bits & ~(~0ull << format.fraction_bits)) | (uint64_t)(biased != 0) << format.fraction_bits;
    int shift = digits ? __builtin_clzll(digits) - 1 : 0;
    int exponent = digits ? least_exponent(format) + biased - (biased != 0) - shift : -10000;
    return (Number){digits << shift, exponent, bits >> (format.fraction_bits + format.exponent_bits)};
}

static Number parts_of(double x) { return unpack(bits_of(x), DOUBLE); }

static uint64_t pack(Number x, Format format) {
    uint64_t sign = (uint64_t)x.is_negative << (format.fraction_bits + format.exponent_bits);
    int most = (1 << format.exponent_bits) - 1;
    if (!x.digits) return sign;
    /* The exponent of the last bit that is kept. */
    int last = x.exponent + 63 - __builtin_clzll(x.digits) - format.fraction_bits;
    if (last < least_exponent(format)) last = least_exponent(format);
    if (last - least_exponent(format) + 1 >= most) return sign | (uint64_t)most << format.fraction_bits;
    int count = last - x.exponent - 2;
    uint64_t quarters = count < 0 ? x.digits << -count : shift_sticky(x.digits, count);
    /* The first digit, and any carry from rounding, add to the exponent. */
    uint64_t rounded = (quarters + 1 + (quarters >> 2 & 1)) >> 2;
    return sign | (((uint64_t)(last - least_exponent(format)) << format.fraction_bits) + rounded);
}

static double rounded(Number x) { return double_of(pack(x, DOUBLE)); }
static double infinity(bool is_negative) { return double_of(INFINITE | (uint64_t)is_negative << 63); }

double __adddf3(double a, double b) {
    if ((bits_of(a) & ~SIGN) < (bits_of(b) & ~SIGN)) return __adddf3(b, a);
    Number x = parts_of(a), y = parts_of(b);
    bool subtracts = x.is_negative != y.is_negative;
    if (is_nan(a) || (is_infinite(b) && subtracts)) return __builtin_nan("");
    if (is_infinite(a)) return a;
    x.digits += negated_if(subtracts, shift_sticky(y.digits, x.exponent - y.exponent));
    if (!x.digits) x.is_negative &= y.is_negative;
    return rounded(x);
}

double __subdf3(double a, double b) { return __adddf3(a, double_of(bits_of(b) ^ SIGN)); }

double __muldf3(double a, double b) {
    Number x = parts_of(a), y = parts_of(b);
    bool is_negative = x.is_negative != y.is_negative;
    if (is_nan(a) || is_nan(b)) return __builtin_nan("");
    if (is_infinite(a) || is_infinite(b)) return is_zero(a) || is_zero(b) ? __builtin_nan("") : infinity(is_negative);
    unsigned _BitInt(128) product = (unsigned _BitInt(128))x.digits * y.digits;
    return rounded((Number){product >> 64 | ((uint64_t)product != 0), x.exponent + y.exponent + 64, is_negative});
}

double __divdf3(double a, double b) {
    Number x = parts_of(a), y = parts_of(b);
    Number quotient = {0, x.exponent - y.exponent - 57, x.is_negative != y.is_negative};
    if (is_nan(a) || is_nan(b) || (is_infinite(a) && is_infinite(b)) || (is_zero(a) && is_zero(b))) return __builtin_nan("");
    if (is_infinite(a) || is_zero(b)) return infinity(quotient.is_negative);
    if (is_infinite(b)) return rounded(quotient);
    for (int step = 0; step <= 57; step++, x.digits <<= 1) {
        quotient.digits <<= 1;
        if (x.digits >= y.digits) x.digits -= y.digits, quotient.digits++;
    }
    quotient.digits |= x.digits != 0;
    return rounded(quotient);
}

static int compare(double a, double b, int if_unordered) {
    int64_t x = negated_if(bits_of(a) >> 63, bits_of(a) & ~SIGN), y = negated_if(bits_of(b) >> 63, bits_of(b) & ~SIGN);
    return is_nan(a) || is_nan(b) ? if_unordered : (x > y) - (x < y);
}

int __eqdf2(double a, double b) { return compare(a, b, 1); }
int __nedf2(double a, double b) { return compare(a, b, 1); }
int __ltdf2(double a, double b) { return compare(a, b, 1); }
int __ledf2(double a, double b) { return compare(a, b, 1); }
int __gtdf2(double a, double b) { return compare(a, b, -1); }
int __gedf2(double a, double b) { return compare(a, b, -1); }
int __unorddf2(double a, double b) { return is_nan(a) || is_nan(b); }

double __extendsfdf2(float value) {
    uint32_t bits = bits_of_single(value);
    if ((bits >> 23 & 0xff) != 0xff) return rounded(unpack(bits, SINGLE));
    return bits << 9 ? __builtin_nan("") : infinity(bits >> 31);
}

float __truncdfsf2(double value) { return is_nan(value) ? NAN : single_of(pack(parts_of(value), SINGLE)); }

static uint64_t whole_part(Number x) {
    if (x.exponent < -63 || x.exponent > 1) return 0;
    return negated_if(x.is_negative, x.exponent < 0 ? x.digits >> -x.exponent : x.digits << x.exponent);
}

int32_t __fixdfsi(double x) { return whole_part(parts_of(x)); }
int64_t __fixdfdi(double x) { return whole_part(parts_of(x)); }
uint32_t __fixunsdfsi(double x) { return whole_part(parts_of(x)); }
uint64_t __fixunsdfdi(double x) { return whole_part(parts_of(x)); }
int64_t __fixsfdi(float x) { return whole_part(unpack(bits_of_single(x), SINGLE)); }
uint64_t __fixunssfdi(float x) { return whole_part(unpack(bits_of_single(x), SINGLE)); }

double __floatdidf(int64_t x) { return rounded((Number){magnitude(x), 0, x < 0}); }
double __floatundidf(uint64_t x) { return rounded((Number){x, 0, false}); }
double __floatsidf(int32_t x) { return __floatdidf(x); }
double __floatunsidf(uint32_t x) { return __floatundidf(x); }
float __floatdisf(int64_t x) { return single_of(pack((Number){magnitude(x), 0, x < 0}, SINGLE)); }
float __floatundisf(uint64_t x) { return single_of(pack((Number){x, 0, false}, SINGLE)); }

double sqrt(double value) {
    Number x = parts_of(value);
    if (is_zero(value) || bits_of(value) == INFINITE) return value;
    if (x.is_negative || is_nan(value)) return __builtin_nan("");
    /* Each step takes two digits of the number, and gives one of its root. */
    uint64_t digits = x.digits << (x.exponent & 1), root = 0, rest = 0;
    for (int step = 0; step < 58; step++, digits <<= 2) {
        rest = rest << 2 | digits >> 62, root <<= 1;
        if (rest > 2 * root) rest -= 2 * root + 1, root++;
    }
    return rounded((Number){root | (rest != 0), (x.exponent >> 1) - 26, false});
}

double trunc(double x) {
    int fraction_bits = 1075 - (int)(bits_of(x) >> 52 & 0x7ff);
    return fraction_bits <= 0 ? x : double_of(bits_of(x) & (fraction_bits > 52 ? SIGN : ~0ull << fraction_bits));
}

double floor(double x) { return trunc(x) > x ? trunc(x) - 1 : trunc(x); }
double ceil(double x) { return -floor(-x); }
double fabs(double x) { return __builtin_fabs(x); }
float fabsf(float x) { return __builtin_fabsf(x); }
float sqrtf(float x) { return sqrt(x); }
float truncf(float x) { return trunc(x); }
float floorf(float x) { return floor(x); }
float ceilf(float x) { return ceil(x); }
