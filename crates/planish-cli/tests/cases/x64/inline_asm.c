// Each kind of constraint, in statements that need the system's assembler.
// targets: x86_64
// oracle: clang
#include <stdio.h>

static long global = 5;

int main(int argc, char **argv) {
    long sum = argc, early, same = 3;
    __asm__("addq %1, %0" : "+r"(sum) : "ri"(41L) : "cc");
    __asm__("movq %1, %0; addq %2, %0" : "=&r"(early) : "r"(sum), "r"(sum + 1));
    __asm__("incq %0; addq %1, %0" : "+&r"(same) : "r"(same));
    printf("%ld %ld %ld\n", sum, early, same);

    int cell[2] = {1, 2};
    __asm__("addl $10, %0; addq %2, %1" : "+m"(cell[argc]), "+m"(global) : "i"(7));
    printf("%d %ld\n", cell[1], global);

    unsigned long low, high;
    __asm__("mulq %3" : "=a"(low), "=d"(high) : "0"(-1UL), "rm"(sum));
    _Bool carry;
    __asm__("addq %2, %0" : "+r"(low), "=@ccc"(carry) : "r"(1000L));
    printf("%lu %lu %d\n", low, high, carry);

    unsigned short bytes = 0x1234;
    __asm__("addb %b0, %h0" : "+Q"(bytes));
    double root = sum;
    __asm__("sqrtsd %0, %0" : "+x"(root));
    float pun = 1.5f;
    __asm__("xorl $0x80000000, %0" : "+r"(pun));
    long double wide = -2.25L;
    __asm__("fabs" : "+t"(wide));
    printf("%x %.4f %.2f %.2Lf\n", bytes, root, pun, wide);

    __asm__ volatile("xorl %%ebx, %%ebx; xorl %%r12d, %%r12d" ::: "rbx", "r12");
    __asm__("{addq $1, %0|add %0, 1}; jmp .Lskip%=; ud2; .Lskip%=:" : "+r"(sum));
    for (int turn = 0; turn < 3; turn++) {
        int doubled;
        __asm__ goto("leal (%q1,%q1), %0; testl %1, %1; jz %l[zero]" : "=&r"(doubled) : "r"(turn) : "cc" : zero);
        printf("nonzero %d %ld\n", doubled, sum);
        continue;
    zero:
        printf("zero %ld\n", sum);
    }
}
