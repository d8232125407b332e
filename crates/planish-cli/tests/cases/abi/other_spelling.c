// A `va_list` is as large under any name of its architecture.
// targets: x86_64
// clang: --target=amd64-linux-gnu
// flags: --target x86_64-linux-gnu
// ir: memcpy...i64 24
#include <stdarg.h>

void use(va_list);

void copy(va_list list) {
    va_list again;
    va_copy(again, list);
    use(again);
}
