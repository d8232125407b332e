// The search for a handler passes through a cleanup, even one that never resumes.
// targets: x86_64
// out: cleaned up
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline, noreturn)) static void raise_it() { throw 1; }

__attribute__((noinline, noreturn)) static void finish() noexcept {
    puts("cleaned up");
    exit(0);
}

struct Ender {
    ~Ender() {
        finish();
    }
};

__attribute__((noinline)) static void middle() {
    Ender ender;
    raise_it();
}

int main() {
    try {
        middle();
    } catch (int) {
    }
    return 1;
}
