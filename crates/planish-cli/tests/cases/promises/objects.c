// What is written to an object that never escapes must still be there when it is read.
// targets: x86_64
// oracle: clang
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline))
#define STEP4(p, n) p += n[0], p += n[1], p += n[2], p += n[3]
#define STEP20(p, n) STEP4(p, n), STEP4(p, n), STEP4(p, n), STEP4(p, n), STEP4(p, n)

static volatile long steps[4];

// These addresses are more offsets from their objects than an analysis follows.
APART static int read_far(void) {
    char bytes[8] = {42}, *p = bytes;
    STEP20(p, steps);
    return *p;
}

APART static void write_far(char *p) {
    long n[4] = {steps[0], steps[1], steps[2], steps[3]};
    STEP20(p, n);
    *p = 7;
}

APART static void write_far_quietly(char *p, const long *n) {
    STEP20(p, n);
    *p = 9;
}

static jmp_buf again;

APART static void jump(void) { longjmp(again, 1); }

// Only automatic variables are indeterminate after a second return.
APART static int heap_after_jump(void) {
    int *p = malloc(sizeof *p);
    *p = 1;
    if (setjmp(again)) {
        int seen = *p;
        free(p);
        return seen;
    }
    *p = 2;
    jump();
    abort();
}

APART static int restricted_after_jump(int *restrict p) {
    *p = 1;
    if (setjmp(again)) return *p;
    *p = 2;
    jump();
    *p = 3;
    return 0;
}

struct Totals {
    long sum[12];
};

APART static void accumulate(struct Totals *totals, int round) {
    for (int i = 0; i < 12; i++) totals->sum[i] = (round ? totals->sum[i] : 0) + i;
}

APART static long spoil(struct Totals *totals) {
    long last = totals->sum[11];
    totals->sum[11] = 1000;
    return last;
}

// The source of a copy keeps its contents from one iteration to the next.
APART static long running_copy(int rounds) {
    struct Totals kept, copy;
    long last = 0;
    for (int round = 0; round < rounds; round++) {
        accumulate(&kept, round);
        copy = kept;
        last = spoil(&copy);
    }
    return last;
}

// A copy changes the type of what it copies.
APART static long retyped_copy(long i, long j, double x) {
    long bits[12] = {0};
    bits[j ^ 1] = 5;
    long before = bits[j];
    double numbers[12];
    numbers[i] = x;
    memcpy(bits, numbers, sizeof bits);
    return bits[j] - before;
}

int main(void) {
    char byte = 0, other = 0;
    int cell;
    long zeros[4] = {steps[0], steps[1], steps[2], steps[3]};
    write_far(&byte);
    write_far_quietly(&other, zeros);
    printf("%d %d %d\n", read_far(), byte, other);
    printf("%d %d\n", heap_after_jump(), restricted_after_jump(&cell));
    printf("%ld %lx\n", running_copy(3 + steps[0]), retyped_copy(steps[0], steps[1], 1.5));
}
