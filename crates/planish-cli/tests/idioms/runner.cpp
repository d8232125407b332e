// Checks the compiled table against a plain build of each idiom's first way, on edge cases and random values.
extern "C" int printf(const char *, ...);

static unsigned long long state;

static unsigned long long draw() {
  state = state * 6364136223846793005 + 1442695040888963407;
  unsigned long long bits = state ^ state >> 29, edge = 1ull << (state >> 40) % 64;
  switch (state >> 61) {
  case 0: return edge - (state >> 50) % 2;
  case 1: return -edge;
  case 2: return (state >> 50) % 3 - 1;
  case 3: return (state >> 51) % 2 ? 0x80000000 - (state >> 50) % 2 : bits % edge;
  default: return bits;
  }
}

alignas(8) static unsigned char memory[4][16];

template <class T> T make(T *, int) { return T(draw()); }
template <class T> T *make(T **, int position) { return (T *)memory[position]; }
float make(float *, int) { return int(draw()) / 64.f; }
double make(double *, int) { return (long long)draw() / 64.; }

#define RANGED(name, type, low, high) \
  enum name : type {}; \
  name make(name *, int) { \
    type value = draw(); \
    return name(value >= low && value <= high ? value : low + draw() % (high + 1ull - low)); \
  }

// A hash of what a function gives and writes for the arguments that come from `seed`.
template <class Result, class... Parameters> unsigned long long outcome(Result function(Parameters...), int seed) {
  state = seed * 0x9e3779b97f4a7c15;
  for (auto &row : memory) *(unsigned long long *)row = draw();
  unsigned long long hash = 0;
  int position = 0;
  // Braces make the arguments in order.
  struct Call {
    Call(Result function(Parameters...), unsigned long long &hash, Parameters... arguments) {
      if constexpr (__is_void(Result)) {
        function(arguments...);
      } else {
        Result result = function(arguments...);
        __builtin_memcpy(&hash, &result, sizeof result);
      }
    }
  } call{function, hash, make((Parameters *)nullptr, position++)...};
  for (auto &row : memory) hash = (hash * 31 + *(unsigned long long *)row) * 31 + *(unsigned long long *)(row + 8);
  return hash;
}

static int checked, failed;

template <class Function> int check(const char *name, Function *compiled, Function *reference) {
  for (int seed = 0; seed < 300; seed++)
    if (outcome(compiled, seed) != outcome(reference, seed)) return printf("%s is wrong for seed %d\n", name, seed), failed++;
  return checked++;
}

#define WAY(name, number, result, parameters, way) \
  extern "C" result name##_##number parameters; \
  [[maybe_unused]] static result plain_##name##_##number parameters { return (result)(way); } \
  static int checked_##name##_##number = check(#name "_" #number, name##_##number, plain_##name##_0);

#include "table.cpp"

int main() { return printf("%d are right\n", checked), failed != 0; }
