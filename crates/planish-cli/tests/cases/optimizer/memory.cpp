// Stores that look dead, and loads that look redundant, but are not.
// oracle: clang
// targets: x86_64
#include <cstdio>
#include <cstring>

#define APART __attribute__((noinline))

APART static void fail() { throw 1; }
static void (*volatile may_throw)() = fail;

// The callee cannot read through `state`, but whoever catches can.
APART void twice(int *__restrict state) {
    *state = 1;
    may_throw();
    *state = 2;
}

APART long inner_write(long *whole, long value) {
    *whole = value;
    reinterpret_cast<char *>(whole)[3] = 0;
    return *whole;
}

APART int outer_write(char *bytes, long value) {
    bytes[3] = 1;
    std::memcpy(bytes, &value, 8);
    return bytes[3];
}

static int *volatile published;
APART static void bump() { ++*published; }

APART int through_a_global() {
    int local = 1;
    published = &local;
    bump();
    return local;
}

struct Large { long words[6]; };

static long consume(Large own) {
    own.words[2] += 5;
    return own.words[2];
}

APART long keeps_its_own(Large &original) { return consume(original) + original.words[2]; }

int main() {
    int state = 0;
    try {
        twice(&state);
    } catch (int) {
    }
    long whole = 0;
    char bytes[8];
    volatile long ones = -1;
    Large large = {{1, 2, ones}};
    std::printf("%d %lx %d %d ", state, inner_write(&whole, ones), outer_write(bytes, ones), through_a_global());
    long sum = keeps_its_own(large);
    std::printf("%ld %ld\n", sum, large.words[2]);
}
