// The intrinsics up to SSE4.2, in their SSE encodings.
// targets: x86_64
// clang: -msse4.2 -maes -mpclmul
// oracle: clang
#define BITS 128
#include "intrinsics.h"

static void check(void) {
    T(_mm_madd_epi16(a, b)) T(_mm_maddubs_epi16(a, b)) T(_mm_mulhrs_epi16(a, b)) T(_mm_mulhi_epi16(a, b))
    T(_mm_mulhi_epu16(a, b)) T(_mm_mul_epu32(a, b)) T(_mm_mul_epi32(a, b)) T(_mm_sad_epu8(a, b)) T(_mm_avg_epu8(a, b))
    T(_mm_avg_epu16(a, b)) T(_mm_packs_epi16(a, b)) T(_mm_packs_epi32(a, b)) T(_mm_packus_epi16(a, b))
    T(_mm_packus_epi32(a, b)) T(_mm_shuffle_epi8(a, b)) T(_mm_hadd_epi16(a, b)) T(_mm_hadd_epi32(a, b))
    T(_mm_hadds_epi16(a, b)) T(_mm_hsub_epi16(a, b)) T(_mm_hsub_epi32(a, b)) T(_mm_hsubs_epi16(a, b))
    T(_mm_sign_epi8(a, b)) T(_mm_sign_epi16(a, b)) T(_mm_sign_epi32(a, b)) T(_mm_testz_si128(a, b))
    T(_mm_testc_si128(a, b)) T(_mm_testnzc_si128(a, b)) T(_mm_min_ps(x, y)) T(_mm_max_ps(x, y)) T(_mm_addsub_ps(x, y))
    T(_mm_hadd_ps(x, y)) T(_mm_hsub_ps(x, y)) T(_mm_min_pd(p, q)) T(_mm_max_pd(p, q)) T(_mm_addsub_pd(p, q))
    T(_mm_hadd_pd(p, q)) T(_mm_hsub_pd(p, q)) T(_mm_mpsadbw_epu8(a, b, 5)) T(_mm_alignr_epi8(a, b, 5))
    T(_mm_blendv_epi8(a, b, c)) T(_mm_blendv_ps(x, y, z)) T(_mm_blendv_pd(p, q, r)) T(_mm_movemask_epi8(a))
    T(_mm_movemask_ps(x)) T(_mm_movemask_pd(p)) T(_mm_rcp_ps(y)) T(_mm_rsqrt_ps(y * y)) T(_mm_dp_ps(x, y, 0x7d))
    T(_mm_round_ps(x, 9)) T(_mm_round_pd(p, 10)) T(_mm_cvtps_epi32(x)) T(_mm_cvttps_epi32(x)) T(_mm_cvtpd_epi32(p))
    T(_mm_cvttpd_epi32(p)) T(_mm_cvtpd_ps(r)) T(_mm_lddqu_si128((void *)(memory + 1))) T(_mm_sll_epi16(a, b))
    T(_mm_slli_epi16(a, 5)) T(_mm_slli_epi16(a, j)) T(_mm_sll_epi32(a, b)) T(_mm_slli_epi32(a, 10))
    T(_mm_slli_epi32(a, j)) T(_mm_sll_epi64(a, b)) T(_mm_slli_epi64(a, 21)) T(_mm_slli_epi64(a, j))
    T(_mm_srl_epi16(a, b)) T(_mm_srli_epi16(a, 5)) T(_mm_srli_epi16(a, j)) T(_mm_srl_epi32(a, b))
    T(_mm_srli_epi32(a, 10)) T(_mm_srli_epi32(a, j)) T(_mm_srl_epi64(a, b)) T(_mm_srli_epi64(a, 21))
    T(_mm_srli_epi64(a, j)) T(_mm_sra_epi16(a, b)) T(_mm_srai_epi16(a, 5)) T(_mm_srai_epi16(a, j))
    T(_mm_sra_epi32(a, b)) T(_mm_srai_epi32(a, 10)) T(_mm_srai_epi32(a, j)) T(_mm_minpos_epu16(a))
    T(_mm_insert_ps(x, y, 0x9a)) T(_mm_min_ss(x, y)) T(_mm_max_ss(x, y)) T(_mm_min_sd(p, q)) T(_mm_max_sd(p, q))
    T(_mm_cmplt_ss(x, y)) T(_mm_cmpneq_sd(p, q)) T(_mm_rcp_ss(y)) T(_mm_rsqrt_ss(y * y)) T(_mm_dp_pd(p, q, 0x31))
    T(_mm_round_ss(y, x, 9)) T(_mm_round_sd(q, p, 11)) T(_mm_cvtsd_ss(x, r)) T(_mm_cvtss_si32(x)) T(_mm_cvtss_si64(z))
    T(_mm_cvtsd_si32(p)) T(_mm_cvtsd_si64(r)) T(_mm_cvttss_si32(x)) T(_mm_cvttsd_si64(r)) T(_mm_comilt_ss(x, y))
    T(_mm_ucomineq_sd(p, q)) T(_mm_comige_sd(p, q)) T(_mm_maskmoveu_si128(a, c, (char *)memory), 0)
    T(_mm_cmpistrm(a, b, 8)) T(_mm_cmpistri(a, b, 8)) T(_mm_cmpistra(a, b, 8)) T(_mm_cmpistrc(a, b, 8))
    T(_mm_cmpistro(a, b, 8)) T(_mm_cmpistrs(a, b, 8)) T(_mm_cmpistrz(a, b, 8))
    T(_mm_cmpestrm(a, i % 20, b, j % 20, 64)) T(_mm_cmpestri(a, i % 20, b, j % 20, 64))
    T(_mm_cmpestra(a, i % 20, b, j % 20, 64)) T(_mm_cmpestrc(a, i % 20, b, j % 20, 64))
    T(_mm_cmpestro(a, i % 20, b, j % 20, 64)) T(_mm_cmpestrs(a, i % 20, b, j % 20, 64))
    T(_mm_cmpestrz(a, i % 20, b, j % 20, 64)) T(_mm_crc32_u8(i, j)) T(_mm_crc32_u16(i, j)) T(_mm_crc32_u32(i, j))
    T(_mm_crc32_u64(i, j)) T(_mm_aesenc_si128(a, c)) T(_mm_aesenclast_si128(a, c)) T(_mm_aesdec_si128(a, c))
    T(_mm_aesdeclast_si128(a, c)) T(_mm_aesimc_si128(a)) T(_mm_aeskeygenassist_si128(a, 7))
    T(_mm_clmulepi64_si128(a, c, 16)) T(_addcarry_u64(j & 3, i, a[0], (void *)memory))
    T(_subborrow_u32(j & 1, i, a[0], (void *)memory))
    T(_mm_pause(), _mm_lfence(), _mm_sfence(), _mm_mfence(), _mm_clflush(memory), 0)
    T(_mm_setcsr(_mm_getcsr()), _mm_getcsr() >> 6) T(__rdtsc() != 0 && __rdtscp(&(unsigned){0}) != 0)
}

int main(void) {
    __builtin_cpu_init();
    puts("start");
    if (__builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("aes") && __builtin_cpu_supports("pclmul")) check();
}
