// A value stays in a scratch register across a call that leaves it alone, also by way of a tail call.
// asm: weigh:
// asm-not: (%rsp
// asm: ret
// oracle: clang
#include <stdio.h>

__attribute__((noinline)) long scramble(long x) { return x * 31 ^ x >> 7; }
__attribute__((noinline)) long forward(long x) { return scramble(x + 1); }
__attribute__((noinline)) double halve(double x) { return x / 2 + 1; }
__attribute__((noinline)) double through(double x) { return halve(x * x + 3 * x); }
__attribute__((noinline, weak)) long replaceable(long x) { return x + 2; }

__attribute__((noinline)) double weigh(double a, double b, long x) { return a * forward(x) + through(b) * b + a; }

int main(int count, char **words) {
    long a = count + 3, b = count * 5, c = count - 9;
    for (int at = 0; at < 5; at++) a += forward(b) + c, b ^= replaceable(c) + a, c += weigh(at, count, a & 63);
    printf("%ld %ld %ld\n", a, b, c);
}
