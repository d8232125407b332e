// A vectorized loop gives what the scalar one does at every distance between its arrays.
// oracle: clang
// targets: x86_64
// ir: add ...<
#include <stdio.h>

__attribute__((noinline)) void forwards(int *to, const int *from, int n) {
    for (int i = 0; i < n; i++) to[i] = from[i] + 3;
}

__attribute__((noinline)) void backwards(short *to, const short *from, int n) {
    for (int i = n - 1; i >= 0; i--) to[i] = from[i] ^ 5;
}

__attribute__((noinline)) void widening(int *to, const unsigned char *from, int n) {
    for (int i = 0; i < n; i++) to[i] = from[i] + 1;
}

int main(void) {
    volatile int count = 67;
    for (int distance = -70; distance <= 70; distance++) {
        int words[256];
        short halves[256];
        for (int i = 0; i < 256; i++) words[i] = halves[i] = i * 7;
        forwards(words + 90 + distance, words + 90, count);
        backwards(halves + 90 + distance, halves + 90, count);
        widening(words + 90 + distance, (unsigned char *)(words + 90), count);
        unsigned hash = 0;
        for (int i = 0; i < 256; i++) hash = hash * 31 + words[i] * 3u + halves[i];
        printf("%x\n", hash);
    }
}
