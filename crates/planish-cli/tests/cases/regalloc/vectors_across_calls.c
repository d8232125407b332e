// A call may keep only the low half of a vector register, so a whole vector must wait elsewhere.
// oracle: clang
// targets: aarch64 x86_64
#include <stdio.h>

typedef long pair __attribute__((vector_size(16)));

__attribute__((noinline)) static double disturb(double x) {
#ifdef __aarch64__
    __asm__ volatile("movi v8.2d, 0\nmovi v9.2d, 0\nmovi v10.2d, 0\nmovi v11.2d, 0" ::: "v8", "v9", "v10", "v11");
#endif
    return x + 1;
}
static double (*volatile opaque)(double) = disturb;

__attribute__((noinline)) pair across(pair a, pair b, double x, int n) {
    x = opaque(x) * x;
    for (int i = 0; i < n; i++) {
        pair sum = a + b;
        x += opaque(x);
        a = sum ^ (pair){i, (long)x};
    }
    return a - b;
}

__attribute__((noinline)) pair once(pair a, pair b, double x) {
    x += opaque(x);
    pair sum = a + b;
    return sum + (long)opaque(x);
}

int main(void) {
    volatile long seed = 3;
    pair a = across((pair){seed, 10}, (pair){100, seed}, seed, seed), b = once(a, (pair){seed, seed}, seed);
    printf("%ld %ld %ld %ld\n", a[0], a[1], b[0], b[1]);
}
