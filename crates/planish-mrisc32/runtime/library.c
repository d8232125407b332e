/* Memory, strings and the end of a program, for a machine with one thread. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* The simulator performs call `number` when a program jumps there. */
#define HOST(number) ((int (*)(uintptr_t, uintptr_t, uintptr_t))(0xffff0000 + 4 * (number)))
enum { HOST_EXIT = 0, HOST_GETCHAR = 2, HOST_WRITE = 13 };

typedef uint32_t __attribute__((may_alias)) Word;

void *memcpy(void *to, const void *from, size_t size) {
    size_t at = 0;
    if (((uintptr_t)to | (uintptr_t)from) % 4 == 0)
        for (; size - at >= 4; at += 4) *(Word *)((char *)to + at) = *(const Word *)((const char *)from + at);
    for (; at < size; at++) ((char *)to)[at] = ((const char *)from)[at];
    return to;
}

void *memmove(void *to, const void *from, size_t size) {
    if ((uintptr_t)to - (uintptr_t)from >= size) return memcpy(to, from, size);
    while (size--) ((char *)to)[size] = ((const char *)from)[size];
    return to;
}

void *memset(void *to, int byte, size_t size) {
    size_t at = 0;
    if ((uintptr_t)to % 4 == 0)
        for (; size - at >= 4; at += 4) *(Word *)((char *)to + at) = (unsigned char)byte * 0x01010101u;
    for (; at < size; at++) ((char *)to)[at] = byte;
    return to;
}

int memcmp(const void *left, const void *right, size_t size) {
    for (const unsigned char *a = left, *b = right; size--; a++, b++)
        if (*a != *b) return *a - *b;
    return 0;
}

int bcmp(const void *left, const void *right, size_t size) { return memcmp(left, right, size); }

void *memchr(const void *start, int byte, size_t size) {
    for (const unsigned char *at = start; size--; at++)
        if (*at == (unsigned char)byte) return (void *)at;
    return NULL;
}

size_t strlen(const char *text) { return (char *)memchr(text, 0, SIZE_MAX) - text; }

int strncmp(const char *left, const char *right, size_t size) {
    for (; size--; left++, right++)
        if (*left != *right || !*left) return (unsigned char)*left - (unsigned char)*right;
    return 0;
}

int strcmp(const char *left, const char *right) { return strncmp(left, right, SIZE_MAX); }
char *strcpy(char *to, const char *from) { return memcpy(to, from, strlen(from) + 1); }
char *strcat(char *to, const char *from) { return strcpy(to + strlen(to), from), to; }
char *strchr(const char *text, int byte) { return memchr(text, byte, strlen(text) + 1); }
int abs(int x) { return x < 0 ? -x : x; }
long labs(long x) { return x < 0 ? -x : x; }

int atoi(const char *text) {
    while (*text == ' ' || (*text >= '\t' && *text <= '\r')) text++;
    unsigned is_negative = *text == '-', number = 0;
    for (text += *text == '-' || *text == '+'; *text >= '0' && *text <= '9'; text++) number = 10 * number + *text - '0';
    return is_negative ? -number : number;
}

/* A block has `1 << order` bytes, its header included. Freed ones wait in a list for their order. */
typedef struct Block { uint32_t order; struct Block *next; } Block;
static Block *free_blocks[31];
extern char _end[];
static uintptr_t heap_end = (uintptr_t)_end;
/* How much the heap leaves for the stack to grow. */
enum { STACK_ROOM = 1 << 24 };

void *malloc(size_t size) {
    if (size > (1 << 30) - sizeof(Block)) return NULL;
    uint32_t order = 32 - __builtin_clz(size + sizeof(Block) - 1);
    Block *block = free_blocks[order];
    if (block) return free_blocks[order] = block->next, block + 1;
    uintptr_t start = (heap_end + 7) & -8u;
    if (start + (1u << order) + STACK_ROOM > (uintptr_t)&block) return NULL;
    heap_end = start + (1u << order), block = (Block *)start, block->order = order;
    return block + 1;
}

void free(void *pointer) {
    if (!pointer) return;
    Block *block = (Block *)pointer - 1;
    block->next = free_blocks[block->order], free_blocks[block->order] = block;
}

void *calloc(size_t count, size_t size) {
    void *pointer = __builtin_mul_overflow(count, size, &size) ? NULL : malloc(size);
    return pointer ? memset(pointer, 0, size) : NULL;
}

void *realloc(void *old, size_t size) {
    size_t room = old ? (1u << ((Block *)old - 1)->order) - sizeof(Block) : 0;
    if (old && size <= room) return old;
    void *pointer = malloc(size);
    if (pointer) memcpy(pointer, old, room), free(old);
    return pointer;
}

void abort(void) { HOST(HOST_EXIT)(134, 0, 0), __builtin_trap(); }

typedef struct Handler { void (*run)(void *); void *argument; struct Handler *next; } Handler;
static Handler *handlers;
void *__dso_handle;
__attribute__((noreturn)) void __finish(int status);

int __cxa_atexit(void (*run)(void *), void *argument, void *library) {
    Handler *handler = malloc(sizeof *handler);
    if (handler) *handler = (Handler){run, argument, handlers}, handlers = handler;
    return !handler;
}

static void call_plain(void *function) { ((void (*)(void))function)(); }
int atexit(void (*run)(void)) { return __cxa_atexit(call_plain, (void *)run, NULL); }

void exit(int status) {
    for (Handler *handler; (handler = handlers);) handlers = handler->next, handler->run(handler->argument);
    __finish(status);
}

/* C++'s `new` and `delete`, which cannot throw here. */
void *_Znwj(size_t size) { return malloc(size) ?: (abort(), NULL); }
void *_Znaj(size_t size) { return _Znwj(size); }
void _ZdlPv(void *pointer) { free(pointer); }
void _ZdaPv(void *pointer) { free(pointer); }
void _ZdlPvj(void *pointer, size_t size) { free(pointer); }
void _ZdaPvj(void *pointer, size_t size) { free(pointer); }
void __cxa_pure_virtual(void) { abort(); }

/* The routines of libatomic, whose names clang keeps for itself. Nothing can interrupt them. */
void atomic_read(size_t, void *, void *, int) __asm__("__atomic_load");
void atomic_write(size_t, void *, void *, int) __asm__("__atomic_store");
void atomic_swap(size_t, void *, void *, void *, int) __asm__("__atomic_exchange");
bool atomic_replace(size_t, void *, void *, void *, int, int) __asm__("__atomic_compare_exchange");

void atomic_read(size_t size, void *place, void *old, int order) { memcpy(old, place, size); }
void atomic_write(size_t size, void *place, void *new, int order) { memcpy(place, new, size); }

void atomic_swap(size_t size, void *place, void *new, void *old, int order) {
    for (char *at = place, *in = new, *out = old, byte; size--; at++) byte = *in++, *out++ = *at, *at = byte;
}

bool atomic_replace(size_t size, void *place, void *expected, void *new, int order, int failure_order) {
    bool is_expected = !memcmp(place, expected, size);
    is_expected ? memcpy(place, new, size) : memcpy(expected, place, size);
    return is_expected;
}
