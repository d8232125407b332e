/* Exported callbacks that take and return structs. Each is too large for either compiler to inline, since most of its
 * code is for the unusual cases. `calls KERNEL direct` calls one by name, and `calls KERNEL indirect` by a pointer. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COMPLAIN(...) (fprintf(stderr, __VA_ARGS__), fflush(stderr), complaints++)
long complaints;

typedef struct { double x, y, z; } Vector;
typedef struct { Vector position, velocity; } Body;

/* Structs by value, and one as the result. */
Body advance(Body body, Vector force, double time) {
    if (time <= 0) COMPLAIN("time runs backwards: %g\n", time), COMPLAIN("at %g %g\n", body.position.x, body.position.y);
    if (time > 1) {
        COMPLAIN("a long step: %g\n", time);
        force = (Vector){tanh(force.x), tanh(force.y), tanh(force.z)};
        time = log1p(time) / (1 + log1p(time));
        COMPLAIN("shortened to %g\n", time);
    }
    Vector speed = {body.velocity.x + force.x * time, body.velocity.y + force.y * time, body.velocity.z + force.z * time};
    Vector at = {body.position.x + speed.x * time, body.position.y + speed.y * time, body.position.z + speed.z * time};
    if (at.y < 0) at.y = -at.y, speed.y = -speed.y;
    return (Body){at, speed};
}

typedef struct { long left, top, right, bottom; } Rectangle;

/* Structs by pointer, a struct result, and a context that this callback does not need. */
Rectangle clip(const Rectangle *shape, const Rectangle *window, void *context) {
    Rectangle a = *shape, b = *window;
    if (a.left > a.right) COMPLAIN("mirrored: %ld %ld\n", a.left, a.right), COMPLAIN("at %ld\n", a.top);
    if (a.top > a.bottom) COMPLAIN("upside down: %ld %ld\n", a.top, a.bottom), COMPLAIN("at %ld\n", a.left);
    if (b.left > b.right) COMPLAIN("no window: %ld %ld\n", b.left, b.right), COMPLAIN("at %ld\n", b.top);
    return (Rectangle){a.left > b.left ? a.left : b.left, a.top > b.top ? a.top : b.top,
                       a.right < b.right ? a.right : b.right, a.bottom < b.bottom ? a.bottom : b.bottom};
}

typedef struct { const char *text; long length, line; } Cursor;
typedef struct { long kind, value; Cursor rest; } Token;

/* A parser's state, passed by value and returned. */
Token scan(Cursor at) {
    char first = *at.text;
    Cursor rest = {at.text + 1, at.length - 1, at.line + (first == '\n')};
    if (first == '\\') {
        char *end;
        long code = strtol(rest.text, &end, 16);
        if (end == rest.text) COMPLAIN("line %ld: no digits\n", at.line);
        if (code > 0x10ffff) COMPLAIN("line %ld: %lx is no character\n", at.line, code);
        if (code >> 11 == 0x1b) COMPLAIN("line %ld: %lx is a surrogate\n", at.line, code);
        if (code == 0) COMPLAIN("line %ld: a null\n", at.line);
        return (Token){2, code, {end, at.length - (end - at.text), at.line}};
    }
    return (Token){first >= '0' && first <= '9', first & 15, rest};
}

typedef struct { long count, sum, least, most; } Summary;
typedef struct { long time, value, weight; } Sample;

/* A fold's step. */
Summary absorb(Summary so_far, const Sample *next, void *context) {
    Sample sample = *next;
    if (sample.weight < 0) COMPLAIN("weight %ld\n", sample.weight), COMPLAIN("at %ld\n", sample.time);
    if (sample.time < 0) COMPLAIN("time %ld\n", sample.time), COMPLAIN("after %ld\n", so_far.count);
    if (so_far.count < 0) COMPLAIN("too many: %ld\n", so_far.sum), COMPLAIN("at %ld\n", sample.time);
    return (Summary){so_far.count + sample.weight, so_far.sum + sample.value * sample.weight,
                     sample.value < so_far.least ? sample.value : so_far.least,
                     sample.value > so_far.most ? sample.value : so_far.most};
}

/* Each kernel is compiled once with its callee's name, and once with a pointer. */
#define KERNEL(name, ...) \
    typeof(name) *volatile name##_pointer = name; \
    long name##_direct(long count) { typeof(name) *const call = name; __VA_ARGS__ } \
    long name##_indirect(long count) { typeof(name) *const call = name##_pointer; __VA_ARGS__ }

KERNEL(advance,
    Body body = {{0, 10, 0}, {1, 0, 2}};
    for (long step = 0; step < count; step++) body = call(body, (Vector){step & 1 ? 1 : -1, -8, 0}, (1 + (step & 1)) / 1024.);
    return body.position.x + body.position.z;
)

KERNEL(clip,
    long area = 0;
    for (long step = 0; step < count; step++) {
        long x = step & 1023, y = step >> 10 & 511;
        Rectangle shape = {x, y, x + 40, y + 30}, window = {10, 10, 1000 + (step & 1), 500};
        Rectangle seen = call(&shape, &window, &area);
        area += (seen.right - seen.left) * (seen.bottom - seen.top);
    }
    return area;
)

KERNEL(scan,
    static const char source[] = "let width = 1280 / (columns + 2);\nlet height = width * 9 / 16;\nshow(width, height);\n";
    long hash = 0;
    for (long done = 0; done < count; done += sizeof source - 1)
        for (Cursor at = {source, sizeof source - 1, 1}; at.length > 0;) {
            Token token = call(at);
            hash += token.kind * token.value + at.line, at = token.rest;
        }
    return hash;
)

KERNEL(absorb,
    Summary summary = {0, 0, 1 << 30, 0};
    for (long step = 0; step < count; step++) summary = call(summary, &(Sample){step, step * 7 & 1023, 1 + (step & 3)}, 0);
    return summary.sum / summary.count + summary.least + summary.most;
)

int main(int count, char **words) {
#define ENTRY(name) {#name, name##_direct, name##_indirect}
    struct { const char *name; long (*direct)(long), (*indirect)(long); } kernels[] = {
        ENTRY(advance), ENTRY(clip), ENTRY(scan), ENTRY(absorb)};
    for (int at = 0; at < 4 && count == 3; at++)
        if (!strcmp(words[1], kernels[at].name))
            return printf("%ld\n", (strcmp(words[2], "direct") ? kernels[at].indirect : kernels[at].direct)(40000000)), 0;
    return 2;
}
