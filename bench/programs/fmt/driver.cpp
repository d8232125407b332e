// Formats integers, floats, strings and ranges, with padding and precision.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

#include "workload.h"

int main() {
  uint64_t seed = 11, sum = 0;
  std::string word(12, ' ');
  fill_text(word.data(), word.size(), 1);
  for (int i = 0; i < 500000; i++) {
    uint64_t bits = next_random(&seed);
    double real = double(bits % 1000003) / (1 + i % 977);
    fmt::memory_buffer line;
    fmt::format_to(std::back_inserter(line), "{} {:#x} {:>9} [{:^20}] ", bits, bits >> 20, -i, word);
    fmt::format_to(std::back_inserter(line), "{} {:.3f} {:e} {}", real, real, float(real), std::vector<int>{i, 2, 3});
    sum = sum * 31 + line.size() + line[line.size() / 2];
  }
  fmt::print("{:016x}\n", sum);
}
