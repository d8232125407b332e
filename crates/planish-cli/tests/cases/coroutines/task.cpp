// Symmetric transfer takes no stack, and the ramp may outlive its frame.
// clang: -std=c++20
// oracle: clang
#include <coroutine>
#include <cstdio>
#include <cstdlib>
#include <cstring>

struct Task {
  struct promise_type {
    long result = 0;
    std::coroutine_handle<> waiter = std::noop_coroutine();
    struct Final : std::suspend_always {
      auto await_suspend(std::coroutine_handle<promise_type> self) noexcept { return self.promise().waiter; }
    };
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    Final final_suspend() noexcept { return {}; }
    void return_value(long value) { result = value; }
    void unhandled_exception() { std::abort(); }
  };
  std::coroutine_handle<promise_type> handle;
  ~Task() { handle.destroy(); }
  bool await_ready() { return false; }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> waiter) { return handle.promise().waiter = waiter, handle; }
  long await_resume() { return handle.promise().result; }
};

struct Maybe {
  bool suspends;
  bool await_ready() { return false; }
  bool await_suspend(std::coroutine_handle<>) { return suspends; }
  void await_resume() {}
};

Task twice(long x) { co_return 2 * x; }

Task sum(int count) {
  long total = 0;
  for (int i = 0; i < count; i++) total += i + co_await twice(i);
  co_await Maybe{false};
  co_await Maybe{true};
  co_return total;
}

// Runs to its end at once, and its result is converted only after its frame is gone.
struct Eager {
  int value;
  struct promise_type {
    struct Proxy {
      int value = 0;
      explicit Proxy(int *&place) { place = &value; }
      Proxy(Proxy &&) = delete;
      operator Eager() { return {value}; }
    };
    int *place;
    static void *operator new(std::size_t size) { return std::malloc(size); }
    static void operator delete(void *frame, std::size_t size) { explicit_bzero(frame, size), std::free(frame); }
    Proxy get_return_object() { return Proxy(place); }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_value(int value) { *place = value; }
    void unhandled_exception() {}
  };
};

Eager eager(int x) {
  co_await Maybe{false};
  co_return x + 1;
}

int main() {
  Task task = sum(1000000);
  task.handle.resume();
  std::printf("%d\n", task.handle.done());
  task.handle.resume();
  std::printf("%d %ld %d\n", task.handle.done(), task.await_resume(), eager(41).value);
}
