// clang: -std=c++14
// oracle: clang
#include <cstdio>
#include <exception>
#include <mutex>
#include <stdexcept>

struct Guard {
    int id;
    ~Guard() { std::printf("leave %d\n", id); }
};
struct Own {};

inline __attribute__((noinline)) void raise(int kind) {
    Guard guard{kind};
    if (kind == 1) throw 1;
    if (kind == 2) throw std::runtime_error("two");
    if (kind == 3) throw Own();
    if (kind == 4) throw 4.0;
}

void filtered(int kind) throw(int, std::exception, Own) {
    Guard guard{-kind};
    raise(kind);
}

Guard global{100};

int main() {
    static std::once_flag once;
    std::call_once(once, [] { std::set_unexpected([] { throw 99; }); });
    for (int kind = 0; kind < 5; kind++) {
        try {
            try {
                filtered(kind);
            } catch (int number) {
                std::printf("int %d\n", number);
            } catch (const std::exception &error) {
                std::printf("error %s\n", error.what());
                throw;
            }
        } catch (...) {
            std::puts("other");
        }
    }
}
