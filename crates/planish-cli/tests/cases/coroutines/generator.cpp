// Values and objects that outlast suspensions, destruction at each kind of point, and exceptions.
// clang: -std=c++20
// oracle: clang
#include <coroutine>
#include <cstdio>
#include <string>
#include <utility>

struct Noisy {
  const char *name;
  explicit Noisy(const char *name) : name(name) { std::printf("+%s\n", name); }
  ~Noisy() { std::printf("-%s\n", name); }
};

template <class T> struct Generator {
  struct promise_type {
    T value;
    Generator get_return_object() { return Generator(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    std::suspend_always yield_value(T next) { return value = std::move(next), std::suspend_always(); }
    void return_void() {}
    void unhandled_exception() { throw; }
  };
  using Handle = std::coroutine_handle<promise_type>;
  Handle handle;
  explicit Generator(Handle handle) : handle(handle) {}
  Generator(Generator &&other) : handle(std::exchange(other.handle, {})) {}
  ~Generator() { if (handle) handle.destroy(); }
  bool next() { return handle.resume(), !handle.done(); }
  T &value() { return handle.promise().value; }
};

Generator<long> fibonacci(int count, double scale) {
  Noisy whole("whole");
  long a = 0, b = 1;
  for (int i = 0; i < count; i++) {
    Noisy step("step");
    co_yield a * scale;
    a = std::exchange(b, a + b);
  }
}

struct Wide { long parts[5]; };

Generator<std::string> words(std::string prefix, Wide wide, Generator<long> numbers) {
  char middle[3] = "ab";
  while (numbers.next()) co_yield prefix + middle + std::to_string(numbers.value() + wide.parts[4]);
}

Generator<int> failing(int limit) {
  Noisy guard("guard");
  for (int i = 0;; i++) {
    try {
      if (i % 2) throw i;
      co_yield i;
    } catch (int odd) {
      if (odd > limit) throw;
    }
  }
}

int main() {
  for (auto all = words("a prefix too long to be held inline ", {{1, 2, 3, 4, 100}}, fibonacci(4, 2.5)); all.next();)
    std::puts(all.value().c_str());
  for (int taken = 0; taken < 3; taken++) {
    auto some = fibonacci(9, 1);
    for (int i = 0; i < taken; i++) some.next();
  }
  auto numbers = failing(3);
  try {
    while (numbers.next()) std::printf("%d\n", numbers.value());
  } catch (int last) {
    std::printf("caught %d, done %d\n", last, numbers.handle.done());
  }
}
