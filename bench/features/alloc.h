/* The small collector's bump allocation, as `gc.alloc`. LLVM inlines it at once, and Planish after optimizing. */

/* Both are volatile, as LLVM needs: it would make one object a derived pointer of the last. */
extern char GC *volatile gc_top;
extern char GC *volatile gc_limit;

void GC *gc_alloc_slow(word bytes);

static inline void GC *alloc_hook(word bytes, word header) __asm__("gc.alloc");
static inline __attribute__((always_inline)) void GC *alloc_hook(word bytes, word header) {
    char GC *object = gc_top;
    if (__builtin_expect(object + bytes <= gc_limit, 1))
        gc_top = object + bytes;
    else
        object = gc_alloc_slow(bytes);
    *(word GC *)object = header;
    return object;
}

static inline __attribute__((always_inline)) void GC *gc_alloc(word bytes, word refs) {
    return alloc_hook(bytes, bytes / 8 << 32 | refs << 8 | 0xA5);
}

static inline void gc_poll(void) {}
