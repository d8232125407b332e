/* What the managed programs need under MMTk. Planish inlines these after it has optimized their callers. */

extern volatile int gc_poll_requested;

void GC *mmtk_allocate(word bytes, word header);
void mmtk_park(void);
void mmtk_remember(void GC *object, void GC *GC *field, void GC *value);

static void GC *alloc_hook(word bytes, word header) __asm__("gc.alloc");
static void GC *alloc_hook(word bytes, word header) { return mmtk_allocate(bytes, header); }

#ifndef WITHOUT_BARRIER
__attribute__((used)) static void store_hook(void GC *, void GC *GC *, void GC *) __asm__("gc.store_barrier");
static void store_hook(void GC *object, void GC *GC *field, void GC *value) {
    *field = value;
    mmtk_remember(object, field, value);
}
#endif

static inline __attribute__((always_inline)) void GC *gc_alloc(word bytes, word refs) {
    return alloc_hook(bytes, bytes / 8 << 32 | refs << 8 | 0xA5);
}

static inline __attribute__((always_inline)) void gc_poll(void) {
    if (__builtin_expect(gc_poll_requested, 0))
        mmtk_park();
}
