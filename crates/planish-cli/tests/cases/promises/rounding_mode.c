// `rint` and `nearbyint` round as the mode says, and `roundeven` does not.
// oracle: clang
#include <fenv.h>
#include <math.h>
#include <stdio.h>

typedef float Four __attribute__((vector_size(16)));

static volatile double half = 2.5, results[4];
static volatile Four halves = {0.5f, 2.5f, 4.5f, 6.5f}, lanes;

#define ROUND                                      \
    results[0] = rint(half);                       \
    results[1] = nearbyintf(half);                 \
    results[2] = __builtin_roundeven(half);        \
    results[3] = (long)rint(half);                 \
    lanes = __builtin_elementwise_rint(halves);    \
    printf("%g %g %g %g %g\n", results[0], results[1], results[2], results[3], lanes[1]);

__attribute__((noinline)) static void plain(void) { ROUND }

#ifdef __x86_64__
__attribute__((target("sse4.1")))
#endif
__attribute__((noinline)) static void rich(void) { ROUND }

int main(void) {
    fesetround(FE_UPWARD);
    plain();
    rich();
}
