// A loop gets a copy for each constant that it divides by.
// ir: @main(
// ir: @digits.specialized
// ir: @digits.specialized
// oracle: clang
#include <stdio.h>

__attribute__((noinline)) unsigned digits(unsigned number, unsigned base) {
    unsigned sum = 0;
    for (; number; number /= base) sum += number % base;
    return sum;
}

int main(int count, char **words) { printf("%u %u\n", digits(12344 + count, 10), digits(0x1bf * count - 5, 16)); }
