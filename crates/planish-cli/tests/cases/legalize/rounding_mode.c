// `FLT_ROUNDS` follows the processor's rounding mode, which can be set by the same numbers.
// link: -lm
// out: 0 2 3 1
// out: 1 1 1 1
#include <fenv.h>
#include <float.h>
#include <stdio.h>

void set_rounding(int) __asm__("llvm.set.rounding");

int main(void) {
    const int modes[] = {FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD, FE_TONEAREST};
    int seen[4];
    for (int i = 0; i < 4; i++) {
        fesetround(modes[i]);
        seen[i] = FLT_ROUNDS;
    }
    printf("%d %d %d %d\n", seen[0], seen[1], seen[2], seen[3]);
    for (int i = 0; i < 4; i++) {
        set_rounding(seen[i]);
        seen[i] = fegetround() == modes[i];
    }
    printf("%d %d %d %d\n", seen[0], seen[1], seen[2], seen[3]);
}
