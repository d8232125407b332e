// Each kind of constraint and modifier, in statements that need the system's assembler.
// targets: aarch64
// oracle: clang
#include <stdio.h>

typedef int Four __attribute__((vector_size(16)));
static long global = 5;

int main(int argc, char **argv) {
    long sum = argc, early, same = 3;
    __asm__("add %0, %0, %1" : "+r"(sum) : "rI"(41L));
    __asm__("mov %0, %1; add %0, %0, %2" : "=&r"(early) : "r"(sum), "r"(sum + 1));
    __asm__("add %0, %0, #1; add %0, %0, %1" : "+&r"(same) : "r"(same));
    printf("%ld %ld %ld\n", sum, early, same);

    int cell[2] = {1, 2}, word;
    __asm__("ldr %w1, %0; add %w1, %w1, #10; str %w1, %0" : "+m"(cell[argc]), "=&r"(word));
    __asm__("stlr %x1, %0" : "=Q"(global) : "rZ"(0L));
    __asm__("and %w0, %w0, %1" : "+r"(word) : "K"(0xc));
    printf("%d %ld %d\n", cell[1], global, word);

    unsigned long low = -1;
    _Bool carry;
    __asm__("adds %0, %0, %2" : "+r"(low), "=@cccs"(carry) : "r"(1000L));
    printf("%lu %d\n", low, carry);

    double root = sum;
    float pun = 1.5f, single = argc;
    Four lanes = {1, 2, 3, argc};
    __asm__("fsqrt %d0, %d0; fneg %s1, %s1" : "+w"(root), "+w"(single));
    __asm__("eor %w0, %w0, #0x80000000" : "+r"(pun));
    __asm__("mul %0.4s, %0.4s, %1.s[2]" : "+w"(lanes) : "x"(lanes));
    printf("%.4f %.2f %.2f %d %d\n", root, pun, single, lanes[0], lanes[3]);

    register long fixed __asm__("x3") = sum;
    __asm__("add x3, x3, #1" : "+r"(fixed));
    printf("%ld\n", fixed);
    __asm__ volatile("mov x19, #0; mov x20, #0; mov x30, #0; mov x16, #0; movi d8, #0" ::: "x19", "x20", "lr", "x16", "v8");
    __asm__("add %0, %0, #1; b .Lskip%=; brk #1; .Lskip%=:" : "+r"(sum));
    for (int turn = 0; turn < 3; turn++) {
        int doubled;
        __asm__ goto("lsl %w0, %w1, #1; cbz %w1, %l[zero]" : "=&r"(doubled) : "r"(turn) : : zero);
        printf("nonzero %d %ld %.4f\n", doubled, sum, root);
        continue;
    zero:
        printf("zero %ld\n", sum);
    }
}
