// Landing pads with every kind of clause, virtual tables and comdats.
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <utility>

struct Guard { virtual ~Guard() { std::puts("cleaned"); } };

static std::pair<long, double> risky(int kind) throw(int, std::runtime_error) {
  auto guard = std::make_unique<Guard>();
  if (kind == 0) throw 4;
  if (kind == 1) throw std::range_error("range");
  return {kind, 0.5};
}

int main() {
  for (int kind = 0; kind < 3; kind++) try {
    std::printf("%g\n", risky(kind).second);
  } catch (const std::exception &error) {
    std::puts(error.what());
  } catch (...) {
    std::puts("other");
  }
}
