// Each update adds 1 to both words, so a value whose words differ was torn.
#if __x86_64__
#define LOCK_FREE __attribute__((target("cx16")))
#else
#define LOCK_FREE
#endif

typedef unsigned __int128 Pair;
#define BOTH(word) ((Pair)(word) << 64 | (word))

enum { ROUNDS = 20000 };
extern Pair counter, token;

#define WORKER(name)                                                                                 \
    void *name(void *unused) {                                                                       \
        long torn = 0;                                                                               \
        for (unsigned long round = 0; round < ROUNDS; round++) {                                     \
            Pair seen[] = {__atomic_fetch_add(&counter, BOTH(1), __ATOMIC_RELAXED),                  \
                           __atomic_exchange_n(&token, BOTH(round), __ATOMIC_ACQ_REL),               \
                           __atomic_load_n(&token, __ATOMIC_ACQUIRE),                                \
                           __atomic_load_n(&counter, __ATOMIC_SEQ_CST)};                             \
            while (!__atomic_compare_exchange_n(&counter, &seen[3], seen[3] + BOTH(1), 0, 5, 5)) {}  \
            __atomic_store_n(&token, BOTH(~round), __ATOMIC_RELEASE);                                \
            for (int i = 0; i < 4; i++) torn += seen[i] != BOTH((unsigned long)seen[i]);             \
        }                                                                                            \
        return (void *)torn;                                                                         \
    }
