// Where the processor can, an atomic load of 128 bits does not write.
// targets: x86_64 aarch64
// asm-not: __atomic
// out: 7 9
#include <stdio.h>

static const __int128 constant = (__int128)7 << 64 | 9;
static const __int128 *volatile address = &constant;

#if __x86_64__
__attribute__((target("cx16,avx")))
#else
__attribute__((target("arch=armv8.4-a")))
#endif
int main(void) {
    __int128 value = __atomic_load_n(address, __ATOMIC_SEQ_CST);
    printf("%d %d\n", (int)(value >> 64), (int)value);
}
