#include <stdarg.h>

#include "wide_vectors.h"

MIX(their_mix)

Wide their_call(Mix *mix, Wide x) { return mix(x, 2, -x, (Half){0} + 5, x * x, x + 1, x ^ 9, x << 3, ~x, x | 6); }
Wide their_negation(Wide x) { return -x; }

// Each double is followed by a vector, which is on the stack though registers are left.
int their_sum(int count, ...) {
    va_list list;
    va_start(list, count);
    int total = 0;
    while (count--) {
        total += va_arg(list, double);
        Wide vector = va_arg(list, Wide);
        for (int i = 0; i < 16; i++) total = total % 9973 * 3 + vector[i];
    }
    return total;
}
