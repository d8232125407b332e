// A loop gets a copy for its small callback, and a variable with one possible value is not called through.
// clang: -g
// ir-not: call ... %v...(
// oracle: clang
#include <stdio.h>

__attribute__((noinline)) static void sort(int *items, int count, int (*is_before)(int, int)) {
    for (int end = 1; end < count; end++)
        for (int at = end; at > 0 && is_before(items[at], items[at - 1]); at--) {
            int moved = items[at];
            items[at] = items[at - 1], items[at - 1] = moved;
        }
}
static int less(int a, int b) { return a < b; }
static int greater(int a, int b) { return a > b; }

static void (*report)(const int *);
static void show(const int *items) { printf("%d %d %d %d\n", items[0], items[1], items[2], items[3]); }
void start(void) { report = show; }
void stop(void) { report = 0; }

int main(void) {
    int items[] = {3, 1, 4, 2};
    start();
    sort(items, 4, less), report(items);
    sort(items, 4, greater), report(items);
}
