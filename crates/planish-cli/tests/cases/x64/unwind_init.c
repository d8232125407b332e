// After `__builtin_unwind_init`, what the caller keeps in registers is on the stack, where a collector looks for it.
// targets: x86_64
// out: found
#include <stdio.h>

__attribute__((weak)) int scan(long *top, long complement) {
    for (volatile long *at = __builtin_frame_address(0); at < top; at++)
        if (*at == ~complement) return 1;
    return 0;
}

__attribute__((weak)) int collect(long complement) {
    __builtin_unwind_init();
    return scan(__builtin_frame_address(0), complement) + 1;
}

int main(void) {
    __asm__ volatile("movq $~1234567, %%r15" ::: "r15");
    puts(collect(1234567) == 2 ? "found" : "lost");
}
