// Vectors of 512 bits go to and from clang's code, if the processor has AVX-512.
// targets: x86_64
// clang: -mavx512f
// peer: wide_vectors.c
// oracle: clang
// asm: vextractf64x4 $1, %zmm0, %ymm8
// asm: vinsertf64x4 $1, %ymm8, %zmm0, %zmm0
#include <stdio.h>

#include "peers/wide_vectors.h"

MIX(our_mix)

APART Wide forward(Wide x) { return their_negation(x + 1); }

APART void exchange(void) {
    Wide x = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    Wide mixed = their_mix(x, 3, x, (Half){0} + 2, -x, x * x, x + 4, x ^ 5, x << 2, ~x);
    Wide results[] = {mixed, their_call(our_mix, x), forward(x)};
    for (int i = 0; i < 3; i++) printf("%d\n", their_sum(2, 1.0, results[i], 2.0, x));
}

int main(void) {
    if (__builtin_cpu_supports("avx512f")) exchange();
    puts("done");
}
