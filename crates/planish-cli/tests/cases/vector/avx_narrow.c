// The 128-bit intrinsics in their VEX encodings, and those on integer registers.
// targets: x86_64
// clang: -march=x86-64-v3 -mxsave
// oracle: clang
#define BITS 128
#include "intrinsics.h"

static void check(void) {
    T(_mm_hadd_epi16(a, b)) T(_mm_hadd_epi32(a, b)) T(_mm_hadds_epi16(a, b)) T(_mm_hsub_epi16(a, b))
    T(_mm_hsub_epi32(a, b)) T(_mm_hsubs_epi16(a, b)) T(_mm_sign_epi8(a, b)) T(_mm_sign_epi16(a, b))
    T(_mm_sign_epi32(a, b)) T(_mm_testz_si128(a, b)) T(_mm_testc_si128(a, b)) T(_mm_testnzc_si128(a, b))
    T(_mm_min_ps(x, y)) T(_mm_max_ps(x, y)) T(_mm_addsub_ps(x, y)) T(_mm_hadd_ps(x, y)) T(_mm_hsub_ps(x, y))
    T(_mm_min_pd(p, q)) T(_mm_max_pd(p, q)) T(_mm_addsub_pd(p, q)) T(_mm_hadd_pd(p, q)) T(_mm_hsub_pd(p, q))
    T(_mm_mpsadbw_epu8(a, b, 5)) T(_mm_alignr_epi8(a, b, 5)) T(_mm_blendv_epi8(a, b, c)) T(_mm_blendv_ps(x, y, z))
    T(_mm_blendv_pd(p, q, r)) T(_mm_movemask_epi8(a)) T(_mm_movemask_ps(x)) T(_mm_movemask_pd(p)) T(_mm_rcp_ps(y))
    T(_mm_rsqrt_ps(y * y)) T(_mm_dp_ps(x, y, 0x7d)) T(_mm_round_ps(x, 9)) T(_mm_round_pd(p, 10)) T(_mm_cvtps_epi32(x))
    T(_mm_cvttps_epi32(x)) T(_mm_cvtpd_epi32(p)) T(_mm_cvttpd_epi32(p)) T(_mm_cvtpd_ps(r))
    T(_mm_lddqu_si128((void *)(memory + 1))) T(_mm_sllv_epi32(a, b)) T(_mm_sllv_epi64(a, b)) T(_mm_srlv_epi32(a, b))
    T(_mm_srlv_epi64(a, b)) T(_mm_srav_epi32(a, b)) T(_mm_permutevar_ps(x, c)) T(_mm_permutevar_pd(p, c))
    T(_mm_testz_ps(x, y)) T(_mm_testc_ps(x, y)) T(_mm_testnzc_ps(x, y)) T(_mm_testz_pd(p, q)) T(_mm_testc_pd(p, q))
    T(_mm_testnzc_pd(p, q)) T(_mm_cmp_ps(x, y, 29)) T(_mm_cmp_pd(p, q, 12)) T(_mm_fmadd_ps(x, y, z))
    T(_mm_fnmsub_pd(p, q, r)) T(_mm_fmaddsub_ps(x, y, z)) T(_mm_fmsubadd_pd(p, q, r)) T(_mm_cvtps_ph(x, 0))
    T(_mm_cvtph_ps(_mm_cvtps_ph(y, 0))) T(_mm_maskload_epi32(memory, c)) T(_mm_maskstore_ps((float *)memory, c, x), 0)
    T(_mm_i32gather_epi32(memory, c & 0x700000007, 4)) T(_mm_i64gather_epi32(memory, c & 7, 8))
    T(_mm_mask_i64gather_epi64(a, (void *)memory, b & 15, c, 8)) T(_mm_rcp_ss(y)) T(_mm_round_ss(y, x, 9))
    T(_mm_cvtsd_ss(x, r)) T(_mm_cmpistri(a, b, 8)) T(_mm_i32gather_pd((void *)memory, c & 0x700000007, 4))
    T(__bextr_u32(i, j)) T(__bextr_u64(i, j)) T(_bzhi_u32(i, j % 70)) T(_bzhi_u64(i, j % 70)) T(_pdep_u32(i, j))
    T(_pdep_u64(i, j)) T(_pext_u32(i, j)) T(_pext_u64(i, j)) T(_xgetbv(0) & 7)
}

int main(void) {
    __builtin_cpu_init();
    puts("start");
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) check();
}
