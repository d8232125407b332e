// Objects that keep their address do so inside a pair, an optional or a deleter too, whatever is assumed of the
// standard types. The peer is this file with `CALLEES`.
// peer: kept_inside.cpp
// flags:
// flags: --assume-unkept-return-slots
// out: 1 2 3 4 ok
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

struct Listener {
  Listener();
  Listener(const Listener &) = delete;
  void operator()(int *) const {}
  int last = 0;
};

struct Recording : std::allocator<int>, Listener {
  Recording() = default;
  template <class> struct rebind { using other = Recording; };
};

std::pair<int, Listener> in_pair();
std::optional<Listener> in_optional();
std::unique_ptr<int, Listener> in_deleter();
std::vector<int, Recording> in_allocator();
std::optional<std::string> short_name();
void publish(int value);

#ifdef CALLEES
static Listener *current;
Listener::Listener() { current = this; }
std::pair<int, Listener> in_pair() { return {}; }
std::optional<Listener> in_optional() { return std::optional<Listener>(std::in_place); }
std::unique_ptr<int, Listener> in_deleter() { return {}; }
std::vector<int, Recording> in_allocator() { return {}; }
std::optional<std::string> short_name() { return "no"; }
void publish(int value) { current->last = value; }
#else
static int published(int &last, int value) {
  last = 42;
  publish(value);
  return last;
}

int main() {
  auto pair = in_pair();
  int first = published(pair.second.last, 1);
  auto optional = in_optional();
  int second = published(optional->last, 2);
  auto pointer = in_deleter();
  int third = published(pointer.get_deleter().last, 3);
  auto vector = in_allocator();
  // libstdc++ puts the allocator first.
  int fourth = published(reinterpret_cast<Recording &>(vector).last, 4);
  auto name = short_name();
  (*name)[0] = 'o', (*name)[1] = 'k';
  std::printf("%d %d %d %d %s\n", first, second, third, fourth, name->c_str());
}
#endif
