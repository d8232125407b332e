// Threads share atomic variables of 128 bits with clang's code, which takes no lock on AArch64 and x86-64.
// targets: aarch64 x86_64 riscv64
// peer: wide_atomics.c
// link: -pthread
// asm-not: __atomic
// out: 0 torn, 160000 160000
#include <pthread.h>
#include <stdio.h>

#include "peers/wide_atomics.h"

Pair counter, token;

void *their_worker(void *);
LOCK_FREE WORKER(our_worker)

#if __x86_64__
__attribute__((target("cx16,avx")))
#endif
WORKER(our_other_worker)

int main(void) {
    void *(*workers[])(void *) = {our_worker, their_worker, our_other_worker, their_worker};
    pthread_t threads[4];
    long torn = 0;
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, workers[i], 0);
    for (int i = 0; i < 4; i++) {
        void *result;
        pthread_join(threads[i], &result);
        torn += (long)result;
    }
    printf("%ld torn, %ld %ld\n", torn, (long)counter, (long)(counter >> 64));
}
