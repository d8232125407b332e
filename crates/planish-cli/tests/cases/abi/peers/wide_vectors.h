typedef int Wide __attribute__((vector_size(64)));
typedef int Half __attribute__((vector_size(32)));

#define APART __attribute__((noinline))

// The last two do not fit in registers.
#define MIX(name)                                                                                            \
    APART Wide name(Wide a, double b, Wide unused, Half c, Wide d, Wide e, Wide f, Wide g, Wide h, Wide i) { \
        return a + (int)b * c[7] + 3 * d + 5 * e + 7 * f + 11 * g + 13 * h + 17 * i;                         \
    }

typedef Wide Mix(Wide, double, Wide, Half, Wide, Wide, Wide, Wide, Wide, Wide);
Mix their_mix;
Wide their_call(Mix *, Wide), their_negation(Wide);
int their_sum(int, ...);
