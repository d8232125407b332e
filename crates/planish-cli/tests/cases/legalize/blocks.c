// Copies, moves and fills of each small constant size, which need no call.
// oracle: clang
// asm: copy_small:
// asm-not: call
// asm: .size
#include <stdio.h>
#include <string.h>

static unsigned char buffer[700];
static unsigned hash;
volatile int varying = 0x5a;

void copy_small(char *to, const char *from) { memcpy(to, from, 45); }

__attribute__((noinline)) static void mix(void) {
    for (int i = 0; i < 700; i++) hash = hash * 31 + buffer[i], buffer[i] = i * 7 + (hash >> 9);
}

#define ONE(n)                                                \
    memcpy(buffer + 1, buffer + 350, n), mix();               \
    memmove(buffer + 3, buffer + 1, n), mix();                \
    memmove(buffer + 2, buffer + 7, n), mix();                \
    memset(buffer + 5, 0xc3, n), mix();                       \
    memset(buffer + 6, varying, n), mix();                    \
    __builtin_memcpy_inline(buffer, buffer + 351, n), mix();  \
    __builtin_memset_inline(buffer + 9, varying, n), mix();   \
    printf("%d %u\n", n, hash);

int main(void) {
    ONE(0) ONE(1) ONE(3) ONE(5) ONE(7) ONE(8) ONE(11) ONE(15) ONE(16) ONE(17) ONE(24) ONE(31) ONE(45) ONE(128) ONE(129) ONE(301)
}
