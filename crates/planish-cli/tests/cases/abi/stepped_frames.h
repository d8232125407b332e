// Frames of every kind, for `peers/stepper.c`.
#include <cstdarg>
#include <cstdio>

#define STEPPED __attribute__((section("stepped"), noinline))
#define OPAQUE STEPPED __attribute__((weak))

extern "C" long step_through(long (*function)(long), long argument);

OPAQUE long touch(volatile char *bytes, long count) { return bytes[0] = count; }
OPAQUE long twice(long x) { return 2 * x; }
OPAQUE long ten(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j) { return a + i * j; }

OPAQUE long leaf_with_locals(long x) {
    volatile long cells[6];
    for (int i = 0; i < 6; i++) cells[i] = x + i;
    return cells[x];
}

OPAQUE long crowded(long x) {
#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12)
#define MAKE(n) long word##n = twice(x + n); double real##n = word##n / 3.0; __asm__ volatile("" :: "g"(real##n));
#define ADD(n) x = twice(x) % 1000 + word##n + (long)(real##n * x);
    EACH(MAKE) EACH(ADD)
    return x;
}

// Paths with a frame and without one lie among each other, and end in returns and in jumps.
OPAQUE long partly_framed(long x) {
    if (__builtin_expect(x == 0, 0)) return twice(x + 4) + twice(x + 5);
    if (x == 1) return 7;
    if (x == 2) return twice(twice(x) + x);
    if (__builtin_expect(x == 3, 0)) return twice(x);
    return ten(x, 2, 3, 4, 5, 6, 7, 8, 9, twice(x)) + x;
}

OPAQUE long through_pointer(long x) {
    static long (*volatile next)(long) = twice;
    [[clang::musttail]] return next(twice(x) + x);
}

template <int size, int align> __attribute__((always_inline)) inline long with_array(long x) {
    alignas(align) char bytes[size];
    return x ? touch(bytes, x) + touch(bytes + size - 1, x) + x : 0;
}

OPAQUE long medium(long x) { return with_array<2500, 8>(x); }
OPAQUE long few_pages(long x) { return with_array<13000, 8>(x); }
OPAQUE long many_pages(long x) { return with_array<70001, 8>(x); }
OPAQUE long realigned(long x) { return with_array<100, 64>(x); }
OPAQUE long large_and_realigned(long x) { return with_array<40000, 4096>(x); }

OPAQUE long dynamic(long x) {
    alignas(64) char fixed[8];
    for (long round = 0; round < x; round++) {
        char bytes[1 + 5000 * round];
        ten(touch(bytes, 1), touch(fixed, 2), 3, 4, 5, 6, 7, 8, 9, 10);
    }
    return x;
}

OPAQUE long sum(int count, ...) {
    va_list list;
    va_start(list, count);
    long total = 0;
    while (count--) total += twice(va_arg(list, long)) + va_arg(list, double);
    va_end(list);
    return total;
}

OPAQUE long variadic(long x) { return sum(2, x, 1.5, 3L, 2.5) + 1; }

OPAQUE long spills_all(long x) {
    __builtin_unwind_init();
    return twice(x) + (__builtin_return_address(0) != 0);
}

struct Guard {
    long *count;
    ~Guard() { *count += twice(1); }
};

OPAQUE long fail(long x) {
    if (x == 1) throw x;
    return x;
}

OPAQUE long guarded(long *count) {
    Guard guard{count};
    return fail(*count);
}

OPAQUE long catching(long x) {
    try {
        return guarded(&x) + x;
    } catch (long thrown) {
        return twice(thrown) + x;
    }
}

// Its callers are all known, so it has a convention of its own.
STEPPED static long many(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
    return twice(a) + b + c + d + e + f + g + h + i;
}

OPAQUE long private_call(long x) { return many(x, x + 1, x * 2, x ^ 3, -x, x * x, x + 6, x | 7, x - 8) + 1; }

int main() {
    long (*const functions[])(long) = {
        leaf_with_locals,    crowded, partly_framed, through_pointer, medium,   few_pages,   many_pages, realigned,
        large_and_realigned, dynamic, variadic,      spills_all,      catching, private_call};
    long total = 0;
    for (auto function : functions)
        for (long argument = 0; argument < (function == partly_framed ? 5 : function == dynamic ? 4 : 2); argument++)
            total += step_through(function, argument);
    std::printf("%ld\n", total);
}
