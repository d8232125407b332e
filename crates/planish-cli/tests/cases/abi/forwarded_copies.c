// A `musttail` call may pass on the copies that its caller got, in any order.
// targets: x86_64
// out: 5 8 1 4
#include <stdio.h>

typedef struct {
    long words[4];
} Big;

__attribute__((noinline)) int show(Big a, Big b) {
    return printf("%ld %ld %ld %ld\n", a.words[0], a.words[3], b.words[0], b.words[3]) < 0;
}

__attribute__((noinline)) int exchange(Big a, Big b) { __attribute__((musttail)) return show(b, a); }

int main(void) { return exchange((Big){1, 2, 3, 4}, (Big){5, 6, 7, 8}); }
