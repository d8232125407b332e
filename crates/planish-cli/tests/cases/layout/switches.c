// Switches that become tables, bit tests, ranges and trees, tried on every value near their cases.
// oracle: clang
#include <limits.h>
#include <stdio.h>

static unsigned long hash;
__attribute__((noinline)) static void note(int value) { hash = hash * 131 + value; }

#define SWITCH(name, T, cases) __attribute__((noinline)) static void name(T x) { switch (x) { cases default: note(99); } }
#define C(value, result) case value: note(result); note(value & 1); break;

SWITCH(table, int, C(2, 1) C(3, 2) C(4, 3) C(7, 4) C(9, 5) case 10 ... 14: puts("range"); break;)
SWITCH(bits, unsigned char, case ' ': case '\t': case '\n': case '\r': case '0': note(1); break; C(255, 2))
SWITCH(wrapping, signed char, C(-128, 1) C(-127, 2) C(-1, 3) C(0, 4) C(1, 5) C(2, 9) C(126, 6) C(127, 7))
SWITCH(sparse, long, C(LONG_MIN, 1) C(-300, 2) C(-3, 3) C(-2, 4) C(-1, 5) C(0, 6) C(100, 7) C(250, 8) C(1L << 40, 9) C(LONG_MAX, 10))

int main(void) {
    static const long centres[] = {0, 1L << 40, LONG_MAX};
    for (int centre = 0; centre < 3; centre++)
        for (long near = -310; near < 310; near++) {
            long x = (unsigned long)centres[centre] + near;
            table(x), bits(x), wrapping(x), sparse(x);
        }
    printf("%lu\n", hash);
}
