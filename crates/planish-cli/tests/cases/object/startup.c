// Constructors by priority, exit handlers, destructors, indirect functions and a section that is walked.
// out: early
// out: late
// out: plain
// out: main 42 6
// out: handler
// out: plain end
// out: early end
#include <stdio.h>
#include <stdlib.h>

__attribute__((constructor)) static void plain(void) { puts("plain"); }
__attribute__((constructor(1000))) static void late(void) { puts("late"); }
__attribute__((constructor(200))) static void early(void) { puts("early"); }
__attribute__((destructor(200))) static void early_end(void) { puts("early end"); }
__attribute__((destructor)) static void plain_end(void) { puts("plain end"); }
static void handler(void) { puts("handler"); }

static int answer(void) { return 42; }
static int (*choose(void))(void) { return answer; }
int chosen(void) __attribute__((ifunc("choose")));

__attribute__((section("entries"), used)) static int one = 1;
__attribute__((section("entries"), used)) static int five = 5;
extern int __start_entries[], __stop_entries[];

int main(void) {
    int sum = 0;
    for (int *entry = __start_entries; entry != __stop_entries; entry++) sum += *entry;
    atexit(handler);
    printf("main %d %d\n", chosen(), sum);
}
