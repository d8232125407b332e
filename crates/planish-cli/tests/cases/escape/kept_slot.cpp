// Legal C++ in which a callee does keep its return slot's address. The peer is this file with `CALLEES`.
// peer: kept_slot.cpp
// flags:
// flags: --assume-unkept-return-slots
// out: 918 2 3 ok
#include <cstdio>
#include <list>
#include <map>
#include <string>

struct Listener {
  Listener();
  Listener(const Listener &) = delete;
  int last = 0;
};

Listener subscribe();
void publish(int value);
std::list<int> three_items();
std::map<int, int> two_entries();
std::string short_name();
void overwrite(char *text);

#ifdef CALLEES
static Listener *current;
Listener::Listener() { current = this; }
Listener subscribe() { return Listener(); }
void publish(int value) { current->last = value; }
std::list<int> three_items() { return {1, 2, 3}; }
std::map<int, int> two_entries() { return {{1, 1}, {2, 2}}; }
std::string short_name() { return "no"; }
void overwrite(char *text) { text[0] = 'o', text[1] = 'k'; }
#else
int main() {
  Listener listener = subscribe();
  listener.last = 42;
  publish(918);

  std::list<int> items = three_items();
  items.pop_front();

  std::map<int, int> entries = two_entries();
  entries.emplace(3, 3);

  std::string name = short_name();
  name[0] = 'x';
  overwrite(name.data());

  std::printf("%d %d %d %c%c\n", listener.last, items.front(), entries.rbegin()->first, name[0], name[1]);
}
#endif
