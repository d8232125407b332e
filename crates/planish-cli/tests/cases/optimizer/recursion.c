// Recursion becomes a loop even through a sum or a product, and a small walk over a tree takes in a copy of itself.
// oracle: clang
// targets: x86_64
// ir: define ... @factorial(
// ir-not: call
// ir: define ... @length(
// ir-not: call
// ir: define ... @alternate(
// ir: call ... @alternate(
#include <stdio.h>

struct node { struct node *left, *right; int value; };

unsigned long factorial(unsigned n) { return n < 2 ? 1 : n * factorial(n - 1); }

int length(struct node *list) { return list ? 1 + length(list->left) : 0; }

// A difference cannot be gathered.
int alternate(struct node *list) { return list ? list->value - alternate(list->left) : 0; }

// Gathered from the front, these terms overflow. From the back, as written, they do not.
long widest(const int *terms, int count) { return count ? terms[0] + widest(terms + 1, count - 1) : 0; }
int total(const int *terms, int count) { return count ? terms[0] + total(terms + 1, count - 1) : 0; }

// Only one kind of operation can be gathered, and a plain tail call passes the accumulator on.
unsigned mixed(unsigned n) {
    if (n == 0) return 5;
    if (n % 3 == 0) return mixed(n - 1) * 3;
    if (n % 3 == 1) return mixed(n - 1) + n;
    return mixed(n - 1);
}

unsigned doubled(unsigned n) {
    if (n == 0) return 1;
    unsigned below = doubled(n - 1);
    return (below ^ n) ^ below;
}

unsigned common_bits(struct node *list) { return list ? list->value & common_bits(list->left) : 0xff; }

int height(struct node *tree) {
    if (!tree) return 0;
    int left = height(tree->left), right = height(tree->right);
    return 1 + (left > right ? left : right);
}

// Each level needs a slot of its own.
int depths(int *above, int n) {
    int own = *above + 1;
    return n ? depths(&own, n - 1) * 2 - own : own;
}

int main(void) {
    static struct node nodes[20];
    for (int i = 0; i < 20; i++)
        nodes[i] = (struct node){2 * i + 1 < 20 ? &nodes[2 * i + 1] : 0, 2 * i + 2 < 20 ? &nodes[2 * i + 2] : 0, 96 + i};
    volatile int count = 3;
    int terms[] = {2000000000, 2000000000, -2000000000}, start = 0;
    printf("%ld %d\n", widest(terms, count), total(terms, count));
    for (unsigned n = 0; n < 4 * count; n++) {
        struct node *tree = &nodes[n];
        printf("%lu %u %u %d ", factorial(n), mixed(n), doubled(n), depths(&start, n));
        printf("%d %d %u %d\n", length(tree), alternate(tree), common_bits(tree), height(tree));
    }
}
