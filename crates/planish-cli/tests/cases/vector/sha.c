// clang: -msha
// targets: x86_64
// oracle: clang
#define BITS 128
#include "intrinsics.h"
#include <cpuid.h>

static void check(void) {
    T(_mm_sha1nexte_epu32(a, c)) T(_mm_sha1msg1_epu32(a, c)) T(_mm_sha1msg2_epu32(a, c)) T(_mm_sha256msg1_epu32(a, c))
    T(_mm_sha256msg2_epu32(a, c)) T(_mm_sha1rnds4_epu32(a, c, 2)) T(_mm_sha256rnds2_epu32(a, b, c))
}

int main(void) {
    unsigned unused, features;
    __cpuid_count(7, 0, unused, features, unused, unused);
    puts("start");
    if (features & bit_SHA) check();
}
