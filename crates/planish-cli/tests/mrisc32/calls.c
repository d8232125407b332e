// Arguments that straddle the stack, lists, large and dynamic frames, tables, misaligned fields and the library.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPAQUE __attribute__((noinline))

struct Pair { short low; int high; };
struct Row { int cells[9]; };
struct __attribute__((packed)) Packed { char tag; int word; long long wide; short half; };

OPAQUE long long straddle(int a, int b, int c, int d, int e, int f, int g, long long split, double after, char last) {
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + split + (long long)after + last;
}

OPAQUE struct Pair swap(struct Pair pair) { return (struct Pair){pair.high, pair.low}; }

OPAQUE struct Row reverse(struct Row row) {
    struct Row result;
    for (int at = 0; at < 9; at++) result.cells[at] = row.cells[8 - at];
    return result;
}

OPAQUE double total(int count, ...) {
    va_list list;
    va_start(list, count);
    double sum = 0;
    while (count--) sum += va_arg(list, int), sum += va_arg(list, long long), sum += va_arg(list, double);
    va_end(list);
    return sum;
}

OPAQUE int fill(char *bytes, int size, int align) {
    memset(bytes, size % 100, size);
    return (size_t)bytes % align + bytes[size - 1];
}

OPAQUE int frames(int size) {
    _Alignas(64) char fixed[40000];
    char dynamic[size];
    return fill(fixed, 39999, 64) + fill(dynamic, size, 1) + fixed[30000];
}

OPAQUE int dispatch(int code, int value) {
    switch (code) {
    case 0: return value + 1;
    case 1: return frames(value + 1);
    case 2: return value * value;
    case 3: return dispatch(code - 1, value) - 5;
    case 4: return printf("four ");
    case 6: return value >> 2;
    default: return -1;
    }
}

OPAQUE void bump(struct Packed *packed) { packed->word += 70000, packed->wide *= 3, packed->half -= 2; }

static void goodbye(void) { puts("goodbye"); }

int main(int count, char **arguments) {
    atexit(goodbye);
    printf("%d %s %s\n", count, arguments[1], arguments[2]);
    printf("%lld\n", straddle(1, 2, 3, 4, 5, 6, count, 0x123456789abLL, 1e10, -1));
    struct Pair pair = swap((struct Pair){-4, count});
    struct Row row = reverse((struct Row){{1, 2, 3, 4, 5, 6, 7, 8, count}});
    printf("%d %d %d %d\n", pair.low, pair.high, row.cells[0], row.cells[8]);
    printf("%.3f\n", total(3, 1, 1LL << 40, 0.5, 2, -7LL, 0.25, 3, 9LL, 0.125));
    for (int code = -1; code < 8; code++) printf("%d\n", dispatch(code, 41));
    struct Packed *packed = calloc(1, sizeof *packed);
    packed->wide = 0x1020304050607LL;
    bump(packed);
    packed = realloc(packed, 5000);
    char text[40];
    snprintf(text, sizeof text, "%-6d|%014llx|%+5hd|%c|%.2s", packed->word, packed->wide, packed->half, 'x', "abc");
    free(packed);
    puts(text);
    return 42;
}
