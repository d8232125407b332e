// flags: --no-trampolines
// ir-not: .direct
// ir: define internal ...@local(i64 ..., i64 ..., i64
// exit: 26
struct triple { long a, b, c; };
__attribute__((noinline)) long exported(struct triple t) { return t.a * t.b + t.c; }
__attribute__((noinline)) static long local(struct triple t) { return t.a * t.b - t.c; }
int main(int x, char **words) { return exported((struct triple){x, 20, 3}) + local((struct triple){x, x + 6, 4 * x}); }
