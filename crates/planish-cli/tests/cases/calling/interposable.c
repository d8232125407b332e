// In a shared library, another definition may take the place of an exported one, so it is never split.
// clang: -fPIC
// ir-not: replaceable.direct
// ir: hidden.direct
struct triple { long a, b, c; };
__attribute__((noinline)) long replaceable(struct triple t) { return t.a * t.b + t.c; }
__attribute__((noinline, visibility("hidden"))) long hidden(struct triple t) { return t.a * t.b - t.c; }
long use(long x) { return replaceable((struct triple){x, x + 1, 3}) + hidden((struct triple){x, x + 2, 4}); }
