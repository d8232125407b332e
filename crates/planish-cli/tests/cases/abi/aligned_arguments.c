// An argument on the stack keeps its alignment below an array of any size.
// targets: x86_64
// out: 2 18 34 50 66
#include <stdarg.h>
#include <stdio.h>

typedef struct {
    _Alignas(64) long first;
} Line;

__attribute__((noinline)) long first_of(int count, ...) {
    va_list list;
    va_start(list, count);
    return va_arg(list, Line).first;
}

__attribute__((noinline)) long below_array(int size) {
    volatile char bytes[size];
    bytes[0] = 1;
    return first_of(1, (Line){size}) + bytes[0];
}

int main(void) {
    for (int size = 1; size < 70; size += 16) printf(size > 1 ? " %ld" : "%ld", below_array(size));
    puts("");
}
