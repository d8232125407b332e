// What one iteration stored or chose is not loaded again by the next, unless something else may have changed it.
// oracle: clang
// targets: x86_64
// ir: define ... @running(
// ir: phi i32
// ir: define ... @distance(
// ir: <16 x i8>
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

APART void running(int *a, int n) {
    for (int i = 1; i < n; i++) a[i] = a[i - 1] * 3 % 1000 + a[i];
}

APART void backwards(int *a, int n) {
    for (int i = n - 2; i >= 0; i--) a[i] = a[i + 1] / 2 + a[i];
}

APART void two_behind(int *a, int n) {
    for (int i = 2; i < n; i++) a[i] = a[i - 2] / 2 + a[i];
}

APART int disturbed(int *a, int *b, int n) {
    int sum = 0;
    for (int i = 1; i < n; i++) {
        sum += a[i] = a[i - 1] / 2 + 7;
        b[i] = i;
    }
    return sum;
}

APART void sometimes(int *a, int n) {
    for (int i = 1; i < n; i++)
        if (a[i - 1] % 3) a[i] = a[i - 1] + 1;
}

APART int *largest(int *a, int *end) {
    int *best = a;
    while (++a != end) best = *a > *best ? a : best;
    return best;
}

APART int *largest_halved(int *a, int *end) {
    int *best = a;
    while (++a != end) {
        best = *a > *best ? a : best;
        *a /= 2;
    }
    return best;
}

// A short sum is left to the vectorizer, and not unrolled.
APART int distance(const unsigned char *a, const unsigned char *b) {
    int sum = 0;
    for (int i = 0; i < 16; i++) sum += abs(a[i] - b[i]);
    return sum;
}

static void show(const int *a) {
    for (int i = 0; i < 12; i++) printf("%d ", a[i]);
    puts("");
}

int main(void) {
    for (int n = 1; n <= 12; n++) {
        int a[12];
        for (int i = 0; i < 12; i++) a[i] = (i * 37 + n * 11) % 101;
        printf("%d ", (int)(largest(a, a + n) - a));
        printf("%d ", (int)(largest_halved(a, a + n) - a));
        printf("%d\n", distance((unsigned char *)a, (unsigned char *)a + n));
        running(a, n), show(a);
        backwards(a, n), show(a);
        two_behind(a, n), show(a);
        sometimes(a, n), show(a);
        printf("%d ", disturbed(a, a, n)), show(a);
    }
}
