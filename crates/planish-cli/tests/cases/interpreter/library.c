// The interpreter's C library prints what the real one does, and calls back into the program.
// oracle: interpreter
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct large { long parts[3]; };
static jmp_buf escape;

static int by_length(const void *a, const void *b) { return strlen(*(char **)a) - strlen(*(char **)b); }
static void leave(void) { puts("left"); }
static void fail(int code) { longjmp(escape, code); }

static void show(const char *format, ...) {
  va_list list;
  va_start(list, format);
  struct large large = va_arg(list, struct large);
  printf("%ld %Lg ", large.parts[2], va_arg(list, long double));
  vprintf(format, list);
  va_end(list);
}

int main(void) {
  atexit(leave);
  printf("[%5d|%-5d|%+05d|%.3u|%#x|%#o|%hhd|%lld|%*s|%.2s|%c|%%]\n", 1, -2, 3, 4u, 255, 8, 200, -1ll << 40, -3, "a", "xyz", 'c');
  printf("%f %.0f %e %g %g %#g %G %08.2f\n", 0.1, 2.5, 12345.678, 1e-5, 100000.0, 1.5, 1e100, -3.14159);
  show("%s %.1f\n", (struct large){{1, 2, 3}}, 0.25L, "rest", 7.0);
  char *words[] = {"three", "a", "sixsix", "to"}, *text = realloc(calloc(1, 1), 32);
  qsort(words, 4, sizeof *words, by_length);
  for (int i = 0; i < 4; i++) strcat(text, words[i]);
  int hidden = snprintf(text + 3, 4, "%d", 123456);
  __asm__("" : "+r"(hidden));
  printf("%s %d\n", text, hidden);
  free(text);
  if (!setjmp(escape)) fail(2);
  else puts("escaped");
}
