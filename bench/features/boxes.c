/* What a simple compiler of a managed language emits: every box, tuple, iterator and closure is on the heap. */
#define HOOKS "../../bench/features/alloc.h"
#include "../../xtask/managed/gc.h"

const long default_size = 400;

typedef struct { word header; long value; } Box;
typedef struct { word header; Box GC *first, *second; } Pair;
typedef struct { word header; long next, end; } Range;
typedef struct Cell { word header; struct Cell GC *next; Box GC *item; } Cell;
typedef struct { word header; Cell GC *rest; } Walker;
typedef struct { word header; Walker GC *inner; long count; } Enumerator;
typedef struct { word header; double x, y, z; } Vector;

static Box GC *box(long value) {
    Box GC *it = NEW(Box, 0);
    it->value = value;
    return it;
}

static Pair GC *pair(Box GC *first, Box GC *second) {
    Pair GC *it = NEW(Pair, 2);
    it->first = first, it->second = second;
    return it;
}

static Cell GC *cons(Box GC *item, Cell GC *next) {
    Cell GC *it = NEW(Cell, 2);
    it->item = item, it->next = next;
    return it;
}

static Range GC *range(long start, long end) {
    Range GC *it = NEW(Range, 0);
    it->next = start, it->end = end;
    return it;
}

static Box GC *range_next(Range GC *it) { return it->next < it->end ? box(it->next++) : 0; }

static Walker GC *walk(Cell GC *list) {
    Walker GC *it = NEW(Walker, 1);
    it->rest = list;
    return it;
}

static Box GC *walker_next(Walker GC *it) {
    Cell GC *cell = it->rest;
    if (!cell) return 0;
    it->rest = cell->next;
    return cell->item;
}

static Enumerator GC *enumerate(Walker GC *inner) {
    Enumerator GC *it = NEW(Enumerator, 1);
    it->inner = inner;
    return it;
}

static Pair GC *enumerator_next(Enumerator GC *it) {
    Box GC *item = walker_next(it->inner);
    return item ? pair(box(it->count++), item) : 0;
}

static Box GC *add(Box GC *a, Box GC *b) { return box(a->value + b->value); }
static Box GC *times(Box GC *a, Box GC *b) { return box(a->value * b->value); }
static Pair GC *divide(Box GC *a, Box GC *b) { return pair(box(a->value / b->value), box(a->value % b->value)); }

static Vector GC *vector(double x, double y, double z) {
    Vector GC *it = NEW(Vector, 0);
    it->x = x, it->y = y, it->z = z;
    return it;
}

static Vector GC *plus(Vector GC *a, Vector GC *b) { return vector(a->x + b->x, a->y + b->y, a->z + b->z); }
static Vector GC *scaled(Vector GC *a, double by) { return vector(a->x * by, a->y * by, a->z * by); }

/* Boxed arithmetic, with a boxed accumulator. */
__attribute__((noinline)) static long polynomial(long count) {
    Box GC *total = box(0), *x;
    for (Range GC *xs = range(0, count); (x = range_next(xs));)
        total = add(total, add(times(x, add(x, box(3))), box(7)));
    return total->value;
}

/* Tuples as results. One box in many outlives the loop. */
__attribute__((noinline)) static Cell GC *round_numbers(long count) {
    Cell GC *found = 0;
    Box GC *x;
    for (Range GC *xs = range(1, count); (x = range_next(xs));) {
        Pair GC *low = divide(x, box(10)), *high = divide(low->first, box(7));
        if (low->second->value + high->second->value == 1) found = cons(x, found);
    }
    return found;
}

/* Iterators over iterators. */
__attribute__((noinline)) static long weighted_sum(Cell GC *list) {
    long total = 0;
    Pair GC *entry;
    for (Enumerator GC *entries = enumerate(walk(list)); (entry = enumerator_next(entries));)
        total += times(entry->first, entry->second)->value;
    return total;
}

/* Immutable values that are carried around a loop. */
__attribute__((noinline)) static long flight(long steps) {
    Vector GC *position = vector(0, 0, 0), *velocity = vector(3, 40, 5);
    for (long step = 0; step < steps; step++) {
        position = plus(position, scaled(velocity, 1. / 64));
        velocity = plus(velocity, scaled(vector(0, -8, 0), 1. / 64));
    }
    return position->x + position->y + position->z;
}

word run(long size) {
    word hash = 0;
    for (long round = 0; round < size; round++) {
        Cell GC *list = round_numbers(50000 + round);
        for (int again = 0; again < 32; again++) hash = mix(hash, weighted_sum(cons(box(again), list)));
        hash = mix(mix(hash, polynomial(50000 + round)), flight(50000 + round));
    }
    return hash;
}
