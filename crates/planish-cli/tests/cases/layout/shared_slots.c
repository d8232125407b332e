// Arrays whose lives do not overlap share their memory, and those whose lives do keep their contents.
// out: 4 5 1
// asm: scopes:
// asm: subq $20..., %rsp
#include <stdio.h>
#include <string.h>

__attribute__((noinline)) void fill(volatile char *bytes, int value) { bytes[0] = bytes[999] = value; }

__attribute__((noinline)) void scopes(void) {
    char outer[1000];
    fill(outer, 1);
    for (int turn = 2; turn < 4; turn++) {
        char inner[1000];
        fill(inner, turn);
    }
    { char first[1000]; fill(first, 4); printf("%d ", first[0]); }
    { char second[1000]; fill(second, 5); printf("%d ", second[999]); }
    printf("%d\n", outer[999]);
}

int main(void) { scopes(); }
