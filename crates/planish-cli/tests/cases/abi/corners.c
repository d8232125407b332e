// peer: corners.c
// oracle: clang
#include <stdio.h>

#include "peers/corners.h"

int main(void) {
    printf("%g\n", aligned(SEVEN, 8, 9, (Aligned){1, 2, 3, 4}, 5));
    printf("%g\n", quads(SEVEN, (Quads){1, 2}, 3));
    printf("%g\n", pair(SEVEN, (Pair){1, 2}, 3));
    printf("%g\n", threes(SEVEN, (Threes){{1, 2, 3}, {4, 5, 6}}, 7));
    printf("%g\n", ones(SEVEN, (Ones){{1}, {2}}, 3));
    printf("%g\n", twos(SEVEN, (Twos){{1, 2}, {3, 4}}, 5));
    printf("%g\n", packed(SEVEN, 8, 9, (Packed){{1, 2, 3, 4}, {5, 6, 7, 8}}, 9));
    printf("%g\n", small((One){1}, (Tiny){1, 2, 3, 4}, (Two){5, 6}, (Three){7, 8, 9}));
    printf("%g\n", odd(SEVEN, -((_BitInt(100))3 << 64), -5, 3ul << 31));
    printf("%g\n", one(1)[0]);
}
