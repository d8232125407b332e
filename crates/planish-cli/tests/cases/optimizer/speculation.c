// What a loop does only under a condition may trap, so it must not be done ahead of the loop, or after it.
// oracle: clang
// targets: x86_64
#include <stdio.h>

#define APART __attribute__((noinline))

APART long guarded_load(const long *maybe, const char *wanted, int n) {
    long sum = 0;
    for (int i = 0; i < n; i++)
        if (wanted[i]) sum = sum * 3 + *maybe;
    return sum;
}

APART unsigned guarded_division(unsigned a, unsigned b, const char *wanted, int n) {
    unsigned sum = 0;
    for (int i = 0; i < n; i++)
        if (wanted[i]) sum = sum * 3 + a / b;
    return sum;
}

APART int guarded_remainder(int a, const char *wanted, int n) {
    int sum = 0;
    for (int i = 0; i < n; i++)
        if (wanted[i]) sum = sum * 3 + a % -1;
    return sum;
}

// The count is read in every iteration, but may be in memory that cannot be written.
APART long guarded_store(long *count, const short *wanted, int n) {
    long sum = 0;
    for (int i = 0; i < n; i++) {
        sum += *count;
        if (wanted[i]) *count = sum ^ i;
    }
    return sum;
}

APART long store_first(long *count, const short *wanted, int n) {
    long sum = 0;
    for (int i = 0; i < n; i++) {
        if (wanted[i]) *count = sum ^ i;
        sum += *count;
    }
    return sum;
}

int main(void) {
    static const long fixed = 7;
    static char never[8];
    static short nor[8];
    const long *volatile null = 0, *volatile read_only = &fixed;
    char *volatile wanted = never;
    short *volatile written = nor;
    volatile int n = 8, zero = 0, least = -2147483647 - 1;
    printf("%ld %u %d\n", guarded_load(null, wanted, n), guarded_division(1, zero, wanted, n), guarded_remainder(least, wanted, n));
    printf("%ld %ld\n", guarded_store((long *)read_only, written, n), store_first((long *)read_only, written, n));
}
