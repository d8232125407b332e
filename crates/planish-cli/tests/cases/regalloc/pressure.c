// More live values than registers, rotating through a loop, around calls and fixed registers, and across gotos.
// oracle: clang
#include <stdio.h>

#define OPAQUE __attribute__((noinline))
#define EACH(do) do(0, 1) do(1, 2) do(2, 3) do(3, 4) do(4, 5) do(5, 6) do(6, 7) do(7, 8) do(8, 9) do(9, 10) \
    do(10, 11) do(11, 12) do(12, 13) do(13, 14) do(14, 15) do(15, 16) do(16, 17) do(17, 18) do(18, 19)
#define DECLARE(n, next) unsigned long i##next = seed * next; double f##next = seed + next;
#define ROTATE(n, next) i##n = i##next, f##n = f##next;
#define MIX(n, next) i##n += i##next >> (i##n & 7), f##n -= f##next / 8;
#define TOTAL(n, next) total = total * 31 + i##next + (long)f##next;

OPAQUE static unsigned long opaque(unsigned long x) { return x ^ x >> 3; }

OPAQUE static unsigned long rotating(unsigned long seed, int turns) {
    unsigned long i0 = 0, total = 0;
    double f0 = 0;
    EACH(DECLARE)
    while (turns--) {
        unsigned long first = i0;
        double first_float = f0;
        EACH(ROTATE)
        i19 = turns % 3 ? first + i7 / (i9 | 1) : opaque(first), f19 = first_float;
        if (turns % 5 == 0) { EACH(MIX) }
    }
    EACH(TOTAL)
    return total;
}

OPAQUE static unsigned long tangled(unsigned long seed, const char *code) {
    static void *const labels[] = {&&mix, &&call, &&inside, &&stop};
    unsigned long i0 = 0, total = 0;
    double f0 = 0;
    EACH(DECLARE)
    if (seed & 1) goto inside;
mix:
    EACH(MIX)
    goto *labels[*code++ - '0'];
call:
    i3 = opaque(i4);
inside:
    EACH(ROTATE)
    if (i0 % 4 == 1) goto mix;
    goto *labels[*code++ - '0'];
stop:
    EACH(TOTAL)
    return total;
}

int main(void) {
    for (int seed = 1; seed < 5; seed++) printf("%lu %lu\n", rotating(seed, 40 + seed), tangled(seed, "01201120213"));
}
