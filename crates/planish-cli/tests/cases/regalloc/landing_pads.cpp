// Values that reach one landing pad from different places, with more of them than a call preserves.
// oracle: clang
#include <cstdio>

__attribute__((noinline)) static long step(long value, long fails_at) {
    if (value == fails_at) throw value;
    return value + 1;
}

__attribute__((noinline)) static double run(long fails_at) {
    long a = 0, b = 1, c = 2, d = 3, e = 4, f = 5, g = 6, h = 7;
    double x = 0.5;
    for (int turn = 0; turn < 3; turn++) {
        try {
            a = step(h, fails_at), b += a, x *= 3;
            c = step(a, fails_at), d ^= c, e += b;
            f = step(c, fails_at), g = 9, h = f, x += g;
        } catch (long thrown) {
            h += thrown;
        }
    }
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + x;
}

int main() {
    for (long fails_at = 6; fails_at < 17; fails_at++) std::printf("%g\n", run(fails_at));
}
