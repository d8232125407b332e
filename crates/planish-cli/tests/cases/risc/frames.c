// Frames that are dynamic, over-aligned, probed, protected, or larger than an instruction's offset reaches.
// targets: aarch64 riscv64
// oracle: clang
// clang: -fstack-protector-strong -fstack-clash-protection
// flags:
// flags: --frame-pointer all
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define OPAQUE __attribute__((noinline))

// Some of its arguments are on the stack.
OPAQUE long fill(char *bytes, long size, long align, long a, long b, long c, long d, long e, long f, long g) {
    memset(bytes, 1, size);
    return (uintptr_t)bytes % align + bytes[size - 1] + a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g;
}

#define FRAME(name, size, align)                                                                          \
    OPAQUE long name(long a, long b, long c, long d, long e, long f, long g, long h, long stacked, ...) { \
        volatile double below = a;                                                                        \
        _Alignas(align) char bytes[size];                                                                 \
        volatile short above = b;                                                                         \
        va_list list;                                                                                     \
        va_start(list, stacked);                                                                          \
        long total = fill(bytes, size, align, a, b, c, d, e, f, g);                                       \
        total += va_arg(list, long);                                                                      \
        total += va_arg(list, double);                                                                    \
        va_end(list);                                                                                     \
        return total + below * above + h + stacked + ((volatile char *)bytes)[size - 3];                  \
    }
FRAME(small, 40, 128)
FRAME(under_a_step, 1900, 8)
FRAME(over_a_step, 2100, 16)
FRAME(over_a_page, 4200, 16)
FRAME(page_aligned, 70000, 4096)
FRAME(large, 3000000, 16)

OPAQUE long dynamic(long size) {
    _Alignas(64) char fixed[5000];
    long total = 0;
    for (int turn = 1; turn < 4; turn++) {
        _Alignas(32) char bytes[size * turn];
        total += fill(bytes, size * turn, 32, total, 1, 2, 3, 4, 5, 6);
        total += fill(fixed, sizeof fixed, 64, 0, 0, 0, 0, 0, 0, bytes[0]);
    }
    return total;
}

static jmp_buf buffer;
OPAQUE void leave(void) { longjmp(buffer, 1); }

OPAQUE long resumed(long kept) {
    long before = dynamic(kept);
    if (setjmp(buffer)) return before + kept;
    printf("%ld\n", dynamic(before % 100 + 1));
    leave();
    return 0;
}

int main(void) {
#define CALL(name) printf("%ld\n", name(1, 2, 3, 4, 5, 6, 7, 8, 9, 10L, 11.0));
    CALL(small) CALL(under_a_step) CALL(over_a_step) CALL(over_a_page) CALL(page_aligned) CALL(large)
    printf("%ld\n", dynamic(5000));
    printf("%ld\n", resumed(9));
}
