// Every indirect branch lands on a mark, and return addresses are signed, for the unwinder too. QEMU enforces both.
// targets: aarch64
// clang: -mbranch-protection=standard
// link: -nostartfiles -Wl,-e,start
// oracle: clang
// asm: hint #34
// asm: hint #25
// asm: hint #29
// elf: aarch64 feature: BTI, PAC
#include <csetjmp>
#include <cstdio>
#include <cstdlib>

#define OPAQUE __attribute__((noinline))

static std::jmp_buf buffer;
static void *volatile seen;

OPAQUE int act(int code) {
    seen = __builtin_return_address(0);
    if (code == 3) throw code;
    if (code == 4) std::longjmp(buffer, 1);
    return code + ((unsigned long)seen >> 48);
}

int (*volatile action)(int) = act;

OPAQUE int forward(int code) { return action(code); }

OPAQUE int by_table(int code) {
    switch (code) {
    case 0: return 7;
    case 1: return forward(code) * 3;
    case 2: return std::printf("two\n") + forward(code);
    case 3: return forward(code) - 1;
    case 4: return forward(code) ^ 5;
    case 5: return std::puts("five") > 0;
    case 6: return forward(code + 1);
    default: return -1;
    }
}

OPAQUE int by_label(int code) {
    static void *const labels[] = {&&even, &&odd};
    goto *labels[code & 1];
even:
    return by_table(code) + 100;
odd:
    return by_table(code) + 200;
}

// The C library's own start-up code has no marks, and would turn the checks off.
extern "C" void start() {
    for (volatile int code = 0; code < 8; code = code + 1) {
        if (setjmp(buffer)) {
            std::puts("jumped");
            continue;
        }
        try {
            std::printf("%d\n", by_label(code));
        } catch (int thrown) {
            std::printf("caught %d\n", thrown);
        }
    }
    std::exit(0);
}
