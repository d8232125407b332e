// The system's assembler makes this object.
// targets: x86_64
// out: 12 label
#include <stdio.h>

__asm__(".text\n.globl triple\ntriple: leal (%rdi,%rdi,2), %eax\nret");
int triple(int);

int main(int count, char **words) {
    static void *labels[] = {&&wrong, &&right};
    goto *labels[count];
wrong:
    return 1;
right:
    printf("%d label\n", triple(4));
}
