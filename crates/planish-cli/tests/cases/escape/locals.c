// ir: @escaped_earlier(
// ir: call void @tick
// ir: load i32
// ir: @escapes_later(
// ir-not: load
// ir: ret i32 42
// ir: @heap_temporary(
// ir-not: @malloc
// ir-not: @free
// ir: ret i64
// ir: @held_by_a_local(
// ir: ret i32 42
/* Each function's comment says what its optimized code must, or must not, do. */
#include <stdlib.h>

void observe(const int *);
void tick(void);
void report(void *);

/* Must reload `n`: tick() may write it through what observe() kept. */
int escaped_earlier(void) {
  int n = 0;
  observe(&n);
  n = 6;
  tick();
  return n * 7;
}

/* Computes the result from constants: the address escapes only afterwards. */
int escapes_later(void) {
  int n = 6;
  tick();
  int result = n * 7;
  observe(&n);
  return result;
}

struct span { long begin, end; };

__attribute__((noinline)) static long width(const struct span *s) { return s->end - s->begin; }

/* No malloc and no free: the block dies here and width() keeps nothing. */
long heap_temporary(long begin, long end) {
  struct span *s = malloc(sizeof *s);
  if (!s) abort();
  s->begin = begin;
  s->end = end;
  long result = width(s);
  free(s);
  return result;
}

struct cursor { int *position; };

__attribute__((noinline)) static void advance(struct cursor *c) { ++*c->position; }

/* Returns the constant 42: `n` is stored only into a local that does not escape either. */
int held_by_a_local(void) {
  int n = 0;
  struct cursor c = {&n};
  advance(&c);
  n = 6;
  tick();
  return n * 7;
}
