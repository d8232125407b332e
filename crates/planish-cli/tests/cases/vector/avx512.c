// AVX-512 code runs on narrower instructions.
// targets: x86_64
// clang: -march=icelake-client
// asm-not: zmm
// oracle: clang
#define BITS 512
#include "intrinsics.h"

static void check(void) {
    T(_mm512_madd_epi16(a, b)) T(_mm512_maddubs_epi16(a, b)) T(_mm512_mulhrs_epi16(a, b)) T(_mm512_mulhi_epi16(a, b))
    T(_mm512_mulhi_epu16(a, b)) T(_mm512_mul_epu32(a, b)) T(_mm512_mul_epi32(a, b)) T(_mm512_sad_epu8(a, b))
    T(_mm512_avg_epu8(a, b)) T(_mm512_avg_epu16(a, b)) T(_mm512_packs_epi16(a, b)) T(_mm512_packs_epi32(a, b))
    T(_mm512_packus_epi16(a, b)) T(_mm512_packus_epi32(a, b)) T(_mm512_shuffle_epi8(a, b))
    T(_mm512_sll_epi16(a, _mm512_castsi512_si128(b))) T(_mm512_slli_epi16(a, j)) T(_mm512_slli_epi32(a, 10))
    T(_mm512_sll_epi64(a, _mm512_castsi512_si128(b))) T(_mm512_slli_epi64(a, j)) T(_mm512_srli_epi16(a, 5))
    T(_mm512_srl_epi32(a, _mm512_castsi512_si128(b))) T(_mm512_srli_epi32(a, j)) T(_mm512_srli_epi64(a, 21))
    T(_mm512_sra_epi16(a, _mm512_castsi512_si128(b))) T(_mm512_srai_epi16(a, j)) T(_mm512_srai_epi32(a, 10))
    T(_mm512_sra_epi64(a, _mm512_castsi512_si128(b))) T(_mm512_srai_epi64(a, j)) T(_mm512_sllv_epi16(a, b))
    T(_mm512_srav_epi64(a, b)) T(_mm512_ternarylogic_epi64(a, b, c, 0x96)) T(_mm512_ternarylogic_epi32(a, b, c, 0x2b))
    T(_mm512_dpbusd_epi32(a, b, c)) T(_mm512_dpwssd_epi32(a, b, c)) T(_mm512_permutexvar_epi8(c, a))
    T(_mm512_permutexvar_epi64(c, a)) T(_mm512_permutex2var_epi32(a, c, b)) T(_mm512_mask_compress_epi8(a, i, c))
    T(_mm512_maskz_expand_epi32(i, c)) T(_mm512_mask_compressstoreu_epi8(memory, i, c), 0)
    T(_mm512_multishift_epi64_epi8(c, a)) T(_mm512_clmulepi64_epi128(a, c, 1)) T(_mm512_aesenc_epi128(a, c))
    T(_mm512_cmpeq_epi8_mask(a, b)) T(_mm512_cmple_epu16_mask(a, b)) T(_mm512_mask_blend_epi8(i, a, c))
    T(_mm512_maskz_loadu_epi8(i, memory)) T(_mm512_reduce_add_epi32(a)) T(_mm512_min_ps(x, y)) T(_mm512_max_pd(p, q))
    T(_mm512_cmp_ps_mask(x, y, 2)) T(_mm512_i32gather_epi32(c & 0x700000007, memory, 4))
    T(_mm512_i64scatter_epi32(memory, c & 31, _mm512_castsi512_si256(a), 4), 0) T(_mm512_popcnt_epi64(a))
    T(_mm512_cvtepi32_epi8(a))
}

int main(void) {
    __builtin_cpu_init();
    puts("start");
    if (__builtin_cpu_supports("avx512vbmi2")) check();
}
