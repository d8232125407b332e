// Microsoft's convention preserves only the lower halves of vector registers.
// targets: x86_64
// clang: -mavx2
// out: 2 16
#include <stdio.h>

typedef int Eight __attribute__((vector_size(32)));

volatile Eight source = {1, 2, 3, 4, 5, 6, 7, 8}, sink;

__attribute__((ms_abi, weak)) void foreign(void) {}

int main(void) {
    Eight kept = source;
    foreign();
    sink = kept + kept;
    printf("%d %d\n", sink[0], sink[7]);
}
