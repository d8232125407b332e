// oracle: clang
#include <stdio.h>

#define ALL(type)                                                                        \
    do {                                                                                 \
        static type place = 90;                                                          \
        type expected = 1;                                                               \
        printf("%d", (int)__atomic_fetch_and(&place, 0x7e, 5));                          \
        printf(" %d", (int)__atomic_fetch_or(&place, 0x21, 2));                          \
        printf(" %d", (int)__atomic_fetch_xor(&place, 0x0f, 3));                         \
        printf(" %d", (int)__atomic_fetch_nand(&place, 0x3c, 0));                        \
        printf(" %d", (int)__atomic_fetch_max(&place, 17, 4));                           \
        printf(" %d", (int)__atomic_fetch_min(&place, 9, 5));                            \
        printf(" %d", (int)__atomic_exchange_n(&place, 50, 5));                          \
        __atomic_fetch_or(&place, 4, 5);                                                 \
        __atomic_fetch_add(&place, 3, 5);                                                \
        printf(" %d", __atomic_compare_exchange_n(&place, &expected, 2, 0, 5, 5));       \
        printf(" %d", __atomic_compare_exchange_n(&place, &expected, 70, 0, 5, 5));      \
        __atomic_store_n(&place, __atomic_load_n(&place, 2) + 1, 3);                     \
        printf(" %d\n", (int)place);                                                     \
    } while (0)

int main(void) {
    ALL(signed char);
    ALL(unsigned short);
    ALL(int);
    ALL(unsigned long);
    ALL(__int128);
    static _Atomic double real = 1.5;
    static _Atomic float single = 2;
    real += 2, single -= 0.25f;
    printf("%g %g\n", real, single);
}
