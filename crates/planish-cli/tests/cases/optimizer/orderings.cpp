// A chain of three-way comparisons that is then tested becomes plain comparisons, and so do classes of characters.
// oracle: clang
// targets: x86_64
// clang: -std=c++20
// ir: define ... @less(
// ir-not: i8 -1
// ir: define ... @is_word(
// ir: icmp ult ... 26
#include <compare>
#include <cstdio>
#include <cstring>

struct Key {
    unsigned major;
    long minor;
    signed char last;
    auto operator<=>(const Key &) const = default;
};

static int order(long a, long b) { return (a > b) - (a < b); }

extern "C" {
bool less(const Key &a, const Key &b) { return a < b; }
bool is_word(signed char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool at_least(const Key &a, const Key &b) { return a >= b; }

bool reversed(const Key &a, const Key &b) {
    int first = order(a.minor, b.minor);
    return -(first ? first : order(a.last, b.last)) <= 0;
}

unsigned long later_child(const unsigned *heap, unsigned long at) { return at + (heap[at] <= heap[at + 1]); }
bool is_same(const char *a, const char *b) { return std::memcmp(a, b, 27) == 0; }
bool has_none(unsigned x) { return __builtin_popcount(x) == 0; }
bool has_all(unsigned x) { return __builtin_popcount(x) == 32; }
}

int main() {
    Key keys[27];
    for (int i = 0; i < 27; i++) keys[i] = {i / 9 * 0x7fffffffu, i / 3 % 3 - 1, static_cast<signed char>(i % 3 * 100 - 100)};
    for (const Key &a : keys) {
        for (const Key &b : keys) std::printf("%d", less(a, b) + 2 * at_least(a, b) + 4 * reversed(a, b));
        std::puts("");
    }
    for (int c = -128; c < 128; c++) std::printf("%d", is_word(c));
    volatile unsigned source[] = {0, 0, 1, 0, ~0u, 1, ~0u, ~0u};
    unsigned heap[8];
    for (int i = 0; i < 8; i++) heap[i] = source[i];
    for (int i = 0; i < 7; i++) std::printf(" %lu%d%d", later_child(heap, i), has_none(heap[i]), has_all(heap[i]));
    for (int changed = 0; changed < 29; changed++) {
        char a[29] = {}, b[29] = {};
        b[changed] = 1;
        std::printf("%d", is_same(a, b));
    }
}
