// The unwind tables are right at the probe of a growing frame that overflows the stack.
// clang: -fstack-clash-protection -fomit-frame-pointer -fasynchronous-unwind-tables
// link: -pthread
// out: found
// out: found
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <unwind.h>

static sigjmp_buf escape;
static void *volatile goal;
static volatile int is_found;

static _Unwind_Reason_Code look(struct _Unwind_Context *context, void *unused) {
    is_found |= (void *)_Unwind_GetIP(context) == goal;
    return is_found ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static void on_fault(int signal) {
    _Unwind_Backtrace(look, 0);
    siglongjmp(escape, 1);
}

__attribute__((weak)) void use(char *bytes) {}

#define RECURSE(name, size)                        \
    __attribute__((weak)) void name(int depth) {   \
        char bytes[size];                          \
        use(bytes);                                \
        if (depth) name(depth + 1);                \
        use(bytes);                                \
    }

RECURSE(few_pages, 15000)
RECURSE(many_pages, 70000)

__attribute__((weak)) void descend(void (*recurse)(int)) {
    goal = __builtin_return_address(0);
    recurse(1);
    use(0);
}

static void *overflow(void *recurse) {
    static char room[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, 0);
    is_found = 0;
    if (!sigsetjmp(escape, 1)) descend(recurse);
    puts(is_found ? "found" : "lost");
    return 0;
}

int main(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 18);
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        pthread_create(&thread, &attributes, overflow, i ? many_pages : few_pages);
        pthread_join(thread, 0);
    }
}
