// Objects that move to the stack share one slot through a loop, and a large one stays on the heap.
// out: 1999999000000 4095
// ir: @many(
// ir-not: @malloc
// ir: @large(
// ir: @calloc
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) static long pick(const long *items, long at) { return items[at]; }

long many(long count) {
    long total = 0;
    for (long at = 0; at < count; at++) {
        long *items = malloc(16 * sizeof *items);
        items[at % 16] = at;
        total += pick(items, at % 16);
        free(items);
    }
    return total;
}

long large(long at) {
    long *items = calloc(4096, sizeof *items);
    items[at] = at;
    long result = pick(items, at);
    free(items);
    return result;
}

int main(void) { printf("%ld %ld\n", many(2000000), large(4095)); }
