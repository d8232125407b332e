// out: thread 11 1 0
// out: main 110 5
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

_Thread_local int counter = 10;
static _Thread_local int zero;
static _Thread_local _Alignas(256) char aligned[3];

static void *work(void *unused) {
    printf("thread %d %d %d\n", ++counter, ++zero, (int)((uintptr_t)aligned % 256));
    return unused;
}

int main(void) {
    pthread_t thread;
    counter += 100, zero = 5;
    pthread_create(&thread, 0, work, 0);
    pthread_join(thread, 0);
    printf("main %d %d\n", counter, zero);
}
