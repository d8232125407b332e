// A local that needs more alignment than `operator new` gives.
// clang: -std=c++20
// out: 0 kept
#include <coroutine>
#include <cstdint>
#include <cstdio>

struct Job {
  std::coroutine_handle<> handle;
  struct promise_type {
    Job get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
};

Job job() {
  alignas(256) char text[5] = "kept";
  char *volatile address = text;
  co_await std::suspend_always();
  std::printf("%d %s\n", int(reinterpret_cast<std::uintptr_t>(address) % 256), text);
}

int main() { job().handle.resume(); }
