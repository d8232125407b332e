#include "corners.h"

double aligned(D7, double d8, double d9, Aligned x, double after) { return d9 + 10 * x.a + 100 * x.d + 1000 * after; }
double quads(D7, Quads x, double after) { return x.a + 10 * x.b + 100 * after; }
double pair(L7, Pair x, long after) { return x.a + 10 * x.b + 100 * after; }
double threes(D7, Threes x, double after) { return x.a[0] + 10 * x.b[2] + 100 * after; }
double ones(D7, Ones x, double after) { return x.a[0] + 10 * x.b[0] + 100 * after; }
double twos(D7, Twos x, double after) { return x.a[0] + 10 * x.b[1] + 100 * after; }
double packed(D7, double d8, double d9, Packed x, double after) { return x.a[0] + 10 * x.b[3] + 100 * after; }
double small(One x, Tiny y, Two z, Three w) { return x[0] + 10 * y[3] + 100 * z[1] + 1000 * w[2]; }
double odd(L7, _BitInt(100) x, _BitInt(7) y, unsigned _BitInt(33) z) {
    return (long)(x >> 64) + 10 * y + 100 * (long)(z >> 31);
}
One one(double x) { return (One){x + 1}; }
