// Catching by base class, cleanups and rethrowing.
// oracle: interpreter
#include <cstdio>

struct First { int first = 1; };
struct Second { int second = 2; };
struct Both : First, Second { ~Both() { std::puts("~Both"); } };
struct Guard { ~Guard() { std::puts("~Guard"); } };

static void raise(int kind) {
  Guard guard;
  if (kind == 0) throw Both();
  if (kind == 1) throw 7;
  throw "text";
}

int main() {
  for (int kind = 0; kind < 3; kind++) try {
    try {
      raise(kind);
    } catch (int number) {
      std::printf("int %d\n", number);
      throw;
    }
  } catch (const Second &second) {
    std::printf("Second %d\n", second.second);
  } catch (const char *text) {
    std::puts(text);
  } catch (...) {
    std::puts("anything");
  }
}
