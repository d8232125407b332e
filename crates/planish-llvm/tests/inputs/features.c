/* What clang makes of the parts of C that need most from a reader. */
#include <fenv.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

__asm__(".globl seven\nseven: mov $7, %eax\nret");
int seven(void);

struct large { long parts[5]; };
typedef float floats __attribute__((vector_size(16)));

static _Atomic int started;
__attribute__((constructor(200))) static void start(void) { atomic_fetch_add(&started, 3); }
__attribute__((used, section("kept"))) static const char note[] = "note";
__attribute__((weak)) extern int missing(void);

static struct large sum(int count, ...) {
  struct large total = {0};
  va_list first, second;
  va_start(first, count);
  va_copy(second, first);
  for (int i = 0; i < count; i++) total.parts[i] = va_arg(first, struct large).parts[i];
  total.parts[4] = va_arg(second, struct large).parts[4];
  va_end(first), va_end(second);
  return total;
}

static int dispatch(const unsigned char *code) {
  static const void *const labels[] = {&&add, &&twice, &&stop};
  int total = 0;
  goto *labels[*code++];
add: total += 3; goto *labels[*code++];
twice: total *= 2; goto *labels[*code++];
stop: return total;
}

static int split(int x) {
  int low, high;
  __asm__ goto("mov $1, %0; mov $2, %1; test %2, %2; jz %l3" : "=&r"(low), "=&r"(high) : "r"(x) : "cc" : zero);
  return low + high;
zero:
  return low - high;
}

static double third(int mode) {
#pragma STDC FENV_ACCESS ON
  fesetround(mode);
  double result = 1.0 / 3.0;
  fesetround(FE_TONEAREST);
  return result;
}

int main(int argc, char **argv) {
  struct large a = {{1, 2, 3, 4, 5}}, b = {{6, 7, 8, 9, 10}}, total = sum(2, a, b);
  char scratch[argc + 9];
  floats lanes = __builtin_shufflevector((floats){1, 2, 3, argc}, (floats){0}, 3, 1, -1, 4) * 0.5f;
  unsigned _BitInt(70) odd = (unsigned _BitInt(70))argc << 69;
  snprintf(scratch, sizeof scratch, "%ld%ld%ld", total.parts[0], total.parts[1], total.parts[4]);
  printf("%s %d %d %d %d %g %d\n", scratch, started, seven(), !missing, dispatch((unsigned char[]){0, 1, 0, 2}), lanes[0], (int)(odd >> 68));
  printf("%d %d %a %a %Lg\n", split(argc), split(argc - 1), third(FE_UPWARD), third(FE_DOWNWARD), argc / 3.0L);
}
