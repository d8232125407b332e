// Stops at each instruction of the section `stepped`, and checks that unwinding from there finds the frame of `run`
// with the stack pointer and preserved registers that it had at the call. x86-64 has a flag for stepping. Elsewhere
// each instruction is replaced with a trap until it first runs.
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

extern unsigned char __start_stepped[], __stop_stepped[];
#define SIZE (__stop_stepped - __start_stepped)

// The DWARF numbers of the preserved registers.
#if __x86_64__
static const int preserved[] = {3, 6, 12, 13, 14, 15};
#define PC(context) (context)->uc_mcontext.gregs[REG_RIP]
#elif __aarch64__
static const int preserved[] = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 72, 73, 74, 75, 76, 77, 78, 79};
static const unsigned char trap[] = {0, 0, 0x20, 0xd4};
#define PC(context) (context)->uc_mcontext.pc
#define LENGTH(first_byte) 4
#else
static const int preserved[] = {8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 40, 41, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59};
static const unsigned char trap[] = {2, 0x90};
#define PC(context) (context)->uc_mcontext.__gregs[REG_PC]
#define LENGTH(first_byte) (((first_byte) & 3) == 3 ? 4 : 2)
#endif

typedef struct {
    uintptr_t address, stack, registers[sizeof preserved / sizeof *preserved];
} Frame;

static Frame expected;
static volatile int steps;
static unsigned char *original;

#if __x86_64__
__attribute__((noinline)) static void set_stepping(int is_on) {
    __builtin_ia32_writeeflags_u64((__builtin_ia32_readeflags_u64() & ~0x100) | is_on << 8);
}

static void let_pass(long offset) {}
#else
static void set_stepping(int is_on) {
    uintptr_t start = (uintptr_t)__start_stepped & -getpagesize();
    mprotect((void *)start, (uintptr_t)__stop_stepped - start, PROT_READ | PROT_WRITE | PROT_EXEC);
    if (!original) original = memcpy(malloc(SIZE), __start_stepped, SIZE);
    memcpy(__start_stepped, original, SIZE);
    for (long at = 0; is_on && at < SIZE; at += LENGTH(original[at])) memcpy(__start_stepped + at, trap, sizeof trap);
    __builtin___clear_cache((char *)__start_stepped, (char *)__stop_stepped);
}

static void let_pass(long offset) {
    char *at = memcpy(__start_stepped + offset, original + offset, sizeof trap);
    __builtin___clear_cache(at, at + sizeof trap);
}
#endif

// Each preserved register has a value of its own during the call.
#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11)
#define LOAD(n) long word##n = source + 1000 + n; double real##n = source + 0.5 + n; __asm__("" : "+r"(word##n));
#define USE(n) source = word##n, sink = real##n;

__attribute__((noinline)) static long run(long (*function)(long), long argument) {
    static volatile long source;
    static volatile double sink;
    EACH(LOAD)
    set_stepping(1);
    long result = function(argument);
    set_stepping(0);
    EACH(USE)
    return result;
}

static _Unwind_Reason_Code look(struct _Unwind_Context *context, void *out) {
    if (_Unwind_GetRegionStart(context) != (uintptr_t)run) return _URC_NO_REASON;
    Frame *frame = out;
    frame->address = _Unwind_GetIP(context), frame->stack = _Unwind_GetCFA(context);
    for (int i = 0; i < sizeof preserved / sizeof *preserved; i++) frame->registers[i] = _Unwind_GetGR(context, preserved[i]);
    return _URC_END_OF_STACK;
}

static void on_step(int signal, siginfo_t *info, void *context) {
    long offset = PC((ucontext_t *)context) - (uintptr_t)__start_stepped;
    if (offset < 0 || offset >= SIZE) return;
    Frame found = {0};
    _Unwind_Backtrace(look, &found);
    if (steps++ == 0) expected = found;
    if (!found.address || memcmp(&found, &expected, sizeof found)) printf("unwinding is wrong at %#lx\n", offset), exit(1);
    let_pass(offset);
}

long step_through(long (*function)(long), long argument) {
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, 0);
    steps = 0;
    long result = run(function, argument);
    if (steps == 0) puts("nothing was stepped"), exit(1);
    return result;
}
