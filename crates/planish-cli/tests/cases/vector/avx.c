// The 256-bit intrinsics.
// targets: x86_64
// clang: -march=x86-64-v3
// oracle: clang
#define BITS 256
#include "intrinsics.h"

static void check(void) {
    T(_mm256_madd_epi16(a, b)) T(_mm256_maddubs_epi16(a, b)) T(_mm256_mulhrs_epi16(a, b)) T(_mm256_mulhi_epi16(a, b))
    T(_mm256_mulhi_epu16(a, b)) T(_mm256_mul_epu32(a, b)) T(_mm256_mul_epi32(a, b)) T(_mm256_sad_epu8(a, b))
    T(_mm256_avg_epu8(a, b)) T(_mm256_avg_epu16(a, b)) T(_mm256_packs_epi16(a, b)) T(_mm256_packs_epi32(a, b))
    T(_mm256_packus_epi16(a, b)) T(_mm256_packus_epi32(a, b)) T(_mm256_shuffle_epi8(a, b)) T(_mm256_hadd_epi16(a, b))
    T(_mm256_hadd_epi32(a, b)) T(_mm256_hadds_epi16(a, b)) T(_mm256_hsub_epi16(a, b)) T(_mm256_hsub_epi32(a, b))
    T(_mm256_hsubs_epi16(a, b)) T(_mm256_sign_epi8(a, b)) T(_mm256_sign_epi16(a, b)) T(_mm256_sign_epi32(a, b))
    T(_mm256_testz_si256(a, b)) T(_mm256_testc_si256(a, b)) T(_mm256_testnzc_si256(a, b)) T(_mm256_min_ps(x, y))
    T(_mm256_max_ps(x, y)) T(_mm256_addsub_ps(x, y)) T(_mm256_hadd_ps(x, y)) T(_mm256_hsub_ps(x, y))
    T(_mm256_min_pd(p, q)) T(_mm256_max_pd(p, q)) T(_mm256_addsub_pd(p, q)) T(_mm256_hadd_pd(p, q))
    T(_mm256_hsub_pd(p, q)) T(_mm256_mpsadbw_epu8(a, b, 5)) T(_mm256_alignr_epi8(a, b, 5))
    T(_mm256_blendv_epi8(a, b, c)) T(_mm256_blendv_ps(x, y, z)) T(_mm256_blendv_pd(p, q, r))
    T(_mm256_movemask_epi8(a)) T(_mm256_movemask_ps(x)) T(_mm256_movemask_pd(p)) T(_mm256_rcp_ps(y))
    T(_mm256_rsqrt_ps(y * y)) T(_mm256_dp_ps(x, y, 0x7d)) T(_mm256_round_ps(x, 9)) T(_mm256_round_pd(p, 10))
    T(_mm256_cvtps_epi32(x)) T(_mm256_cvttps_epi32(x)) T(_mm256_cvtpd_epi32(p)) T(_mm256_cvttpd_epi32(p))
    T(_mm256_cvtpd_ps(r)) T(_mm256_lddqu_si256((void *)(memory + 1)))
    T(_mm256_sll_epi16(a, _mm256_castsi256_si128(b))) T(_mm256_slli_epi16(a, 5)) T(_mm256_slli_epi16(a, j))
    T(_mm256_sll_epi32(a, _mm256_castsi256_si128(b))) T(_mm256_slli_epi32(a, 10)) T(_mm256_slli_epi32(a, j))
    T(_mm256_sll_epi64(a, _mm256_castsi256_si128(b))) T(_mm256_slli_epi64(a, 21)) T(_mm256_slli_epi64(a, j))
    T(_mm256_srl_epi16(a, _mm256_castsi256_si128(b))) T(_mm256_srli_epi16(a, 5)) T(_mm256_srli_epi16(a, j))
    T(_mm256_srl_epi32(a, _mm256_castsi256_si128(b))) T(_mm256_srli_epi32(a, 10)) T(_mm256_srli_epi32(a, j))
    T(_mm256_srl_epi64(a, _mm256_castsi256_si128(b))) T(_mm256_srli_epi64(a, 21)) T(_mm256_srli_epi64(a, j))
    T(_mm256_sra_epi16(a, _mm256_castsi256_si128(b))) T(_mm256_srai_epi16(a, 5)) T(_mm256_srai_epi16(a, j))
    T(_mm256_sra_epi32(a, _mm256_castsi256_si128(b))) T(_mm256_srai_epi32(a, 10)) T(_mm256_srai_epi32(a, j))
    T(_mm256_sllv_epi32(a, b)) T(_mm256_sllv_epi64(a, b)) T(_mm256_srlv_epi32(a, b)) T(_mm256_srlv_epi64(a, b))
    T(_mm256_srav_epi32(a, b)) T(_mm256_permutevar_ps(x, c)) T(_mm256_permutevar_pd(p, c)) T(_mm256_testz_ps(x, y))
    T(_mm256_testc_ps(x, y)) T(_mm256_testnzc_ps(x, y)) T(_mm256_testz_pd(p, q)) T(_mm256_testc_pd(p, q))
    T(_mm256_testnzc_pd(p, q)) T(_mm256_cmp_ps(x, y, 29)) T(_mm256_cmp_pd(p, q, 12)) T(_mm256_fmadd_ps(x, y, z))
    T(_mm256_fnmsub_pd(p, q, r)) T(_mm256_fmaddsub_ps(x, y, z)) T(_mm256_fmsubadd_pd(p, q, r))
    T(_mm256_cvtps_ph(x, 0)) T(_mm256_cvtph_ps(_mm256_cvtps_ph(y, 0))) T(_mm256_maskload_epi32(memory, c))
    T(_mm256_maskstore_ps((float *)memory, c, x), 0) T(_mm256_i32gather_epi32(memory, c & 0x700000007, 4))
    T(_mm256_i64gather_epi32(memory, c & 7, 8)) T(_mm256_mask_i64gather_epi64(a, (void *)memory, b & 15, c, 8))
    T(_mm256_permutevar8x32_epi32(a, c)) T(_mm256_permutevar8x32_ps(x, c)) T(_mm256_permute2x128_si256(a, b, 0x83))
    T(_mm256_zeroupper(), a)
}

int main(void) {
    __builtin_cpu_init();
    puts("start");
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) check();
}
