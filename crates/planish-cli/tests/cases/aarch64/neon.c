// NEON's intrinsics. Each prints a hash of what it gives on many inputs.
// targets: aarch64
// clang: -march=armv8.2-a+aes+sha2+dotprod
// oracle: clang
#include <arm_acle.h>
#include <arm_neon.h>
#include <stdio.h>

static union {
    int8_t s8[128];
    uint8_t u8[128];
    poly8_t p8[128];
    int16_t s16[64];
    uint16_t u16[64];
    int32_t s32[32];
    uint32_t u32[32];
    int64_t s64[16];
    uint64_t u64[16];
} a, b, c, memory;
static float32x4_t x, y;
static float64x2_t p, q;
static uint64_t state = 1, hash;

// A whole register of an input, and half of one.
#define Q(type, input) vld1q_##type(input.type)
#define D(type, input) vld1_##type(input.type)

static uint64_t next(void) {
    state = state * 6364136223846793005 + 1442695040888963407;
    return state ^ state >> 29;
}

__attribute__((noinline)) static void refill(int round) {
    uint64_t mask = round % 3 == 0 ? -1 : round % 3 == 1 ? 0x3303130323030303 : 0x00fd00fe000100fb;
    for (int at = 0; at < 16; at++)
        a.u64[at] = next() & (round & 1 ? mask : -1), b.u64[at] = next() & mask, c.u64[at] = next(), memory.u64[at] = next();
    for (int lane = 0; lane < 4; lane++) {
        x[lane] = (int)next() % 99 / 8.0f, y[lane] = (int)next() % 9 / 2.0f + 0.25f;
        p[lane / 2] = (int)next() % 99 / 8.0, q[lane / 2] = (int)next() % 9 / 2.0 + 0.25;
    }
}

__attribute__((noinline)) static void mix(const void *bytes, int size) {
    for (int at = 0; at < size; at++) hash = hash * 131 + ((const unsigned char *)bytes)[at];
}

#define T(...)                                        \
    for (int round = hash = 0; round < 12; round++) { \
        refill(round);                                \
        __auto_type result = (__VA_ARGS__);           \
        mix(&result, sizeof result);                  \
        mix(&memory, sizeof memory);                  \
    }                                                 \
    printf("%lx %s\n", hash, #__VA_ARGS__);

static void integers(void) {
    T(vhaddq_s8(Q(s8, a), Q(s8, b))) T(vhaddq_u16(Q(u16, a), Q(u16, b))) T(vrhaddq_s8(Q(s8, a), Q(s8, b)))
    T(vrhaddq_u16(Q(u16, a), Q(u16, b))) T(vhsubq_s8(Q(s8, a), Q(s8, b))) T(vhsubq_u16(Q(u16, a), Q(u16, b)))
    T(vqaddq_s8(Q(s8, a), Q(s8, b))) T(vqaddq_u16(Q(u16, a), Q(u16, b))) T(vqsubq_s8(Q(s8, a), Q(s8, b)))
    T(vqsubq_u16(Q(u16, a), Q(u16, b))) T(vabdq_s8(Q(s8, a), Q(s8, b))) T(vabdq_u16(Q(u16, a), Q(u16, b)))
    T(vmaxq_s8(Q(s8, a), Q(s8, b))) T(vmaxq_u16(Q(u16, a), Q(u16, b))) T(vminq_s8(Q(s8, a), Q(s8, b)))
    T(vminq_u16(Q(u16, a), Q(u16, b))) T(vhadd_u8(D(u8, a), D(u8, b))) T(vhadd_s32(D(s32, a), D(s32, b)))
    T(vqsub_u8(D(u8, a), D(u8, b))) T(vqsub_s32(D(s32, a), D(s32, b))) T(vabd_u8(D(u8, a), D(u8, b)))
    T(vabd_s32(D(s32, a), D(s32, b))) T(vmax_u8(D(u8, a), D(u8, b))) T(vmax_s32(D(s32, a), D(s32, b)))
    T(vpmax_u8(D(u8, a), D(u8, b))) T(vpmax_s32(D(s32, a), D(s32, b))) T(vpmin_u8(D(u8, a), D(u8, b)))
    T(vpmin_s32(D(s32, a), D(s32, b))) T(vpadd_u8(D(u8, a), D(u8, b))) T(vpadd_s32(D(s32, a), D(s32, b)))
    T(vpaddq_u8(Q(u8, a), Q(u8, b))) T(vpaddq_s16(Q(s16, a), Q(s16, b))) T(vpmaxq_u8(Q(u8, a), Q(u8, b)))
    T(vpmaxq_s16(Q(s16, a), Q(s16, b))) T(vpminq_u8(Q(u8, a), Q(u8, b))) T(vpminq_s16(Q(s16, a), Q(s16, b)))
    T(vqaddq_s64(Q(s64, a), Q(s64, b))) T(vqadd_s64(D(s64, a), D(s64, b))) T(vqaddq_u64(Q(u64, a), Q(u64, b)))
    T(vqadd_u64(D(u64, a), D(u64, b))) T(vqsubq_s64(Q(s64, a), Q(s64, b))) T(vqsub_s64(D(s64, a), D(s64, b)))
    T(vqsubq_u64(Q(u64, a), Q(u64, b))) T(vqsub_u64(D(u64, a), D(u64, b))) T(vshlq_s16(Q(s16, a), Q(s16, b)))
    T(vshl_s16(D(s16, a), D(s16, b))) T(vshlq_u32(Q(u32, a), Q(s32, b))) T(vshl_u32(D(u32, a), D(s32, b)))
    T(vrshlq_s16(Q(s16, a), Q(s16, b))) T(vrshl_s16(D(s16, a), D(s16, b))) T(vrshlq_u32(Q(u32, a), Q(s32, b)))
    T(vrshl_u32(D(u32, a), D(s32, b))) T(vqshlq_s16(Q(s16, a), Q(s16, b))) T(vqshl_s16(D(s16, a), D(s16, b)))
    T(vqshlq_u32(Q(u32, a), Q(s32, b))) T(vqshl_u32(D(u32, a), D(s32, b))) T(vqrshlq_s16(Q(s16, a), Q(s16, b)))
    T(vqrshl_s16(D(s16, a), D(s16, b))) T(vqrshlq_u32(Q(u32, a), Q(s32, b))) T(vqrshl_u32(D(u32, a), D(s32, b)))
    T(vabsq_s8(Q(s8, a))) T(vabs_s8(D(s8, a))) T(vabsq_s32(Q(s32, a))) T(vabs_s32(D(s32, a))) T(vqabsq_s8(Q(s8, a)))
    T(vqabs_s8(D(s8, a))) T(vqabsq_s32(Q(s32, a))) T(vqabs_s32(D(s32, a))) T(vqnegq_s8(Q(s8, a))) T(vqneg_s8(D(s8, a)))
    T(vqnegq_s32(Q(s32, a))) T(vqneg_s32(D(s32, a))) T(vclsq_s8(Q(s8, a))) T(vcls_s8(D(s8, a))) T(vclsq_s32(Q(s32, a)))
    T(vcls_s32(D(s32, a))) T(vqdmulhq_s16(Q(s16, a), Q(s16, b))) T(vqdmulh_s16(D(s16, a), D(s16, b)))
    T(vqrdmulhq_s16(Q(s16, a), Q(s16, b))) T(vqrdmulh_s16(D(s16, a), D(s16, b))) T(vpaddlq_u8(Q(u8, a)))
    T(vpaddl_u8(D(u8, a))) T(vpaddlq_s32(Q(s32, a))) T(vpaddl_s32(D(s32, a))) T(vabaq_u8(Q(u8, a), Q(u8, b), Q(u8, c)))
    T(vaba_u8(D(u8, a), D(u8, b), D(u8, c))) T(vmlaq_u8(Q(u8, a), Q(u8, b), Q(u8, c)))
    T(vmla_u8(D(u8, a), D(u8, b), D(u8, c))) T(vmlsq_u8(Q(u8, a), Q(u8, b), Q(u8, c)))
    T(vmls_u8(D(u8, a), D(u8, b), D(u8, c))) T(vcntq_u8(Q(u8, a))) T(vrbitq_u8(Q(u8, a))) T(vclzq_u8(Q(u8, a)))
    T(vrev16q_u8(Q(u8, a))) T(vrev64q_u8(Q(u8, a))) T(vaddvq_u8(Q(u8, a))) T(vaddv_u8(D(u8, a)))
    T(vaddvq_s16(Q(s16, a))) T(vaddv_s16(D(s16, a))) T(vmaxvq_u8(Q(u8, a))) T(vmaxv_u8(D(u8, a)))
    T(vmaxvq_s16(Q(s16, a))) T(vmaxv_s16(D(s16, a))) T(vminvq_u8(Q(u8, a))) T(vminv_u8(D(u8, a)))
    T(vminvq_s16(Q(s16, a))) T(vminv_s16(D(s16, a))) T(vaddlvq_u8(Q(u8, a))) T(vaddlv_u8(D(u8, a)))
    T(vaddlvq_s16(Q(s16, a))) T(vaddlv_s16(D(s16, a))) T(vaddvq_u64(Q(u64, a))) T(vaddvq_s32(Q(s32, a)))
    T(vmull_u8(D(u8, a), D(u8, b))) T(vmull_s16(D(s16, a), D(s16, b))) T(vabdl_u8(D(u8, a), D(u8, b)))
    T(vabdl_s16(D(s16, a), D(s16, b))) T(vaddl_u8(D(u8, a), D(u8, b))) T(vaddl_s16(D(s16, a), D(s16, b)))
    T(vsubl_u8(D(u8, a), D(u8, b))) T(vsubl_s16(D(s16, a), D(s16, b))) T(vqdmull_s16(D(s16, a), D(s16, b)))
    T(vmul_p8(D(p8, a), D(p8, b))) T(vmull_p8(D(p8, a), D(p8, b))) T(vtstq_u8(Q(u8, a), Q(u8, b)))
    T(vtstq_s32(Q(s32, a), Q(s32, b))) T(vcgtq_u8(Q(u8, a), Q(u8, b))) T(vcgtq_s32(Q(s32, a), Q(s32, b)))
    T(vzip1q_u8(Q(u8, a), Q(u8, b))) T(vzip1q_s32(Q(s32, a), Q(s32, b))) T(vuzp2q_u8(Q(u8, a), Q(u8, b)))
    T(vuzp2q_s32(Q(s32, a), Q(s32, b))) T(vtrn1q_u8(Q(u8, a), Q(u8, b))) T(vtrn1q_s32(Q(s32, a), Q(s32, b)))
    T(vshrq_n_s16(Q(s16, a), 3)) T(vshrq_n_u32(Q(u32, a), 3)) T(vrshrq_n_s16(Q(s16, a), 3))
    T(vrshrq_n_u32(Q(u32, a), 3)) T(vshlq_n_s16(Q(s16, a), 3)) T(vshlq_n_u32(Q(u32, a), 3))
    T(vqshlq_n_s16(Q(s16, a), 3)) T(vqshlq_n_u32(Q(u32, a), 3)) T(vqshluq_n_s16(Q(s16, a), 3))
    T(vsraq_n_u16(Q(u16, a), Q(u16, b), 5)) T(vsra_n_s32(D(s32, a), D(s32, b), 9))
    T(vrsraq_n_u16(Q(u16, a), Q(u16, b), 5)) T(vrsra_n_s32(D(s32, a), D(s32, b), 9))
    T(vsliq_n_u16(Q(u16, a), Q(u16, b), 5)) T(vsli_n_s32(D(s32, a), D(s32, b), 9))
    T(vsriq_n_u16(Q(u16, a), Q(u16, b), 5)) T(vsri_n_s32(D(s32, a), D(s32, b), 9)) T(vshrn_n_s16(Q(s16, a), 3))
    T(vshrn_n_u64(Q(u64, a), 31)) T(vrshrn_n_s16(Q(s16, a), 3)) T(vrshrn_n_u64(Q(u64, a), 31))
    T(vqshrn_n_s16(Q(s16, a), 3)) T(vqshrn_n_u64(Q(u64, a), 31)) T(vqrshrn_n_s16(Q(s16, a), 3))
    T(vqrshrn_n_u64(Q(u64, a), 31)) T(vqshrun_n_s32(Q(s32, a), 15)) T(vqrshrun_n_s16(Q(s16, a), 6))
    T(vqmovn_s16(Q(s16, a))) T(vqmovn_u32(Q(u32, a))) T(vqmovun_s64(Q(s64, a))) T(vaddhn_u16(Q(u16, a), Q(u16, b)))
    T(vraddhn_u32(Q(u32, a), Q(u32, b))) T(vrsubhn_s16(Q(s16, a), Q(s16, b))) T(vpadalq_u8(Q(u16, a), Q(u8, b)))
    T(vmlal_high_s16(Q(s32, a), Q(s16, b), Q(s16, c))) T(vmulq_laneq_s32(Q(s32, a), Q(s32, b), 2))
    T(vqdmulhq_laneq_s16(Q(s16, a), Q(s16, b), 5)) T(vqrdmulhq_n_s32(Q(s32, a), b.s32[0]))
    T(vextq_u8(Q(u8, a), Q(u8, b), 5)) T(vbslq_u8(Q(u8, a), Q(u8, b), Q(u8, c))) T(vqaddh_s16(a.s16[0], b.s16[1]))
    T(vqadds_u32(a.u32[0], b.u32[1])) T(vqsubd_s64(a.s64[0], b.s64[1])) T(vqtbl1q_u8(Q(u8, a), Q(u8, b)))
    T(vqtbl1_u8(Q(u8, a), D(u8, b))) T(vtbl1_u8(D(u8, a), D(u8, b))) T(vqtbx1q_u8(Q(u8, c), Q(u8, a), Q(u8, b)))
    T(vqtbl2q_u8(vld1q_u8_x2(memory.u8), Q(u8, b))) T(vqtbl4q_u8(vld1q_u8_x4(memory.u8), Q(u8, b)))
    T(vqtbx3q_u8(Q(u8, a), vld3q_u8(memory.u8), Q(u8, b))) T(vld2q_u16(memory.u16)) T(vld3_u8(memory.u8))
    T(vld4q_u32(memory.u32)) T(vld2q_dup_u16(memory.u16)) T(vld4_dup_u8(memory.u8))
    T(vld1q_lane_u32(memory.u32, Q(u32, a), 2)) T(vld2q_lane_u16(memory.u16, vld2q_u16(memory.u16 + 9), 3))
    T(vld3_lane_u8(memory.u8, vld3_u8(memory.u8 + 9), 6)) T(vst2q_u8(memory.u8, vld1q_u8_x2(memory.u8 + 5)), 0)
    T(vst3q_u16(memory.u16, vld1q_u16_x3(memory.u16 + 5)), 0) T(vst4_u8(memory.u8, vld1_u8_x4(memory.u8 + 5)), 0)
    T(vst1q_u32_x2(memory.u32, vld2q_u32(memory.u32 + 5)), 0)
    T(vst4q_lane_u32(memory.u32, vld4q_u32(memory.u32 + 5), 1), 0)
}

static void floats(void) {
    T(vmaxq_f32(x, y)) T(vminq_f32(x, y)) T(vmaxnmq_f32(x, y)) T(vminnmq_f32(x, y)) T(vabdq_f32(x, y))
    T(vmulxq_f32(x, y)) T(vpaddq_f32(x, y)) T(vpmaxq_f32(x, y)) T(vpminq_f32(x, y)) T(vpmaxnmq_f32(x, y))
    T(vpminnmq_f32(x, y)) T(vrecpsq_f32(x, y)) T(vrsqrtsq_f32(x, y)) T(vcageq_f32(x, y)) T(vcagtq_f32(x, y))
    T(vmax_f32(vget_low_f32(x), vget_high_f32(y))) T(vmaxq_f64(p, q)) T(vabd_f32(vget_low_f32(x), vget_high_f32(y)))
    T(vabdq_f64(p, q)) T(vpadd_f32(vget_low_f32(x), vget_high_f32(y))) T(vpaddq_f64(p, q))
    T(vrecps_f32(vget_low_f32(x), vget_high_f32(y))) T(vrecpsq_f64(p, q)) T(vrecpeq_f32(x)) T(vrndnq_f32(x))
    T(vrndaq_f32(x)) T(vrndmq_f32(x)) T(vrndpq_f32(x)) T(vrndq_f32(x)) T(vrndxq_f32(x)) T(vrndiq_f32(x))
    T(vaddvq_f32(x)) T(vmaxvq_f32(x)) T(vminvq_f32(x)) T(vmaxnmvq_f32(x)) T(vminnmvq_f32(x)) T(vcvtq_s32_f32(x))
    T(vcvtq_u64_f64(p)) T(vcvtnq_s32_f32(x)) T(vcvtnq_u64_f64(p)) T(vcvtaq_s32_f32(x)) T(vcvtaq_u64_f64(p))
    T(vcvtmq_s32_f32(x)) T(vcvtmq_u64_f64(p)) T(vcvtpq_s32_f32(x)) T(vcvtpq_u64_f64(p)) T(vrsqrteq_f32(y * y))
    T(vsqrtq_f64(q * q)) T(vaddvq_f64(p)) T(vfmaq_laneq_f32(x, y, x, 1)) T(vfmsq_f64(p, q, p)) T(vcvtq_n_s32_f32(x, 4))
    T(vcvtq_n_f32_s32(Q(s32, a), 7)) T(vcvtq_n_u32_f32(x, 4)) T(vcvtq_n_f64_u64(Q(u64, a), 7)) T(vcvt_f16_f32(x))
    T(vcvt_f32_f16(vcvt_f16_f32(y))) T(vcvtns_s32_f32(x[0])) T(vcvtad_s64_f64(p[0])) T(vrecpes_f32(y[0]))
    T(vabds_f32(x[0], y[0]))
}

static void extensions(void) {
    T(vaeseq_u8(Q(u8, a), Q(u8, b))) T(vaesdq_u8(Q(u8, a), Q(u8, b))) T(vaesmcq_u8(Q(u8, a))) T(vaesimcq_u8(Q(u8, a)))
    T(vmull_p64(a.u64[0], b.u64[1])) T(vsha256hq_u32(Q(u32, a), Q(u32, b), Q(u32, c)))
    T(vsha256h2q_u32(Q(u32, a), Q(u32, b), Q(u32, c))) T(vsha256su1q_u32(Q(u32, a), Q(u32, b), Q(u32, c)))
    T(vsha256su0q_u32(Q(u32, a), Q(u32, b))) T(vsha1cq_u32(Q(u32, a), b.u32[0], Q(u32, c)))
    T(vsha1pq_u32(Q(u32, a), b.u32[0], Q(u32, c))) T(vsha1mq_u32(Q(u32, a), b.u32[0], Q(u32, c)))
    T(vsha1h_u32(a.u32[0])) T(vsha1su0q_u32(Q(u32, a), Q(u32, b), Q(u32, c))) T(vsha1su1q_u32(Q(u32, a), Q(u32, b)))
    T(vdotq_u32(Q(u32, a), Q(u8, b), Q(u8, c))) T(vdot_s32(D(s32, a), D(s8, b), D(s8, c)))
    T(__crc32b(a.u32[0], b.u64[0])) T(__crc32h(a.u32[0], b.u64[0])) T(__crc32w(a.u32[0], b.u64[0]))
    T(__crc32d(a.u32[0], b.u64[0])) T(__crc32cb(a.u32[0], b.u64[0])) T(__crc32ch(a.u32[0], b.u64[0]))
    T(__crc32cw(a.u32[0], b.u64[0])) T(__crc32cd(a.u32[0], b.u64[0]))
}

int main(void) { integers(), floats(), extensions(); }
