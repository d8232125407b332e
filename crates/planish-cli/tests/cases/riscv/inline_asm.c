// Each kind of constraint and modifier, in statements that need the system's assembler.
// targets: riscv64
// oracle: clang
#include <stdio.h>

static long global = 5;

int main(int argc, char **argv) {
    long sum = argc, early, same = 3;
    __asm__("add%i1 %0, %0, %1" : "+r"(sum) : "rI"(41L));
    __asm__("mv %0, %1; add %0, %0, %2" : "=&r"(early) : "r"(sum), "r"(sum + 1));
    __asm__("addi %0, %0, 1; add %0, %0, %1" : "+&r"(same) : "r"(same));
    __asm__("c.sub %0, %1" : "+cr"(early) : "cr"(same));
    printf("%ld %ld %ld\n", sum, early, same);

    int cell[2] = {1, 2}, word;
    long old;
    __asm__("lw %1, %0; addi %1, %1, 10; sw %1, %0" : "+m"(cell[argc]), "=&r"(word));
    __asm__("amoswap.d %1, %z2, %0" : "+A"(global), "=r"(old) : "rJ"(0L));
    printf("%d %ld %ld\n", cell[1], global, old);

    double root = sum;
    float pun = 1.5f, single = argc;
    __asm__("fsqrt.d %0, %0; fneg.s %1, %1" : "+f"(root), "+f"(single));
    __asm__("xor %0, %0, %1" : "+r"(pun) : "r"(1L << 31));
    printf("%.4f %.2f %.2f\n", root, pun, single);

    register long fixed __asm__("a3") = sum;
    __asm__("addi a3, a3, 1" : "+r"(fixed));
    printf("%ld\n", fixed);
    __asm__ volatile("li s1, 0; li s2, 0; li ra, 0; li t1, 0; fmv.d.x fs0, zero" ::: "s1", "s2", "ra", "t1", "fs0");
    __asm__("addi %0, %0, 1; j .Lskip%=; ebreak; .Lskip%=:" : "+r"(sum));
    for (int turn = 0; turn < 3; turn++) {
        int doubled;
        __asm__ goto("slliw %0, %1, 1; beqz %1, %l[zero]" : "=&r"(doubled) : "r"((long)turn) : : zero);
        printf("nonzero %d %ld %.4f\n", doubled, sum, root);
        continue;
    zero:
        printf("zero %ld\n", sum);
    }
}
