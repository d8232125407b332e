// Each idiom, in several ways that people spell it.
#include "support.h"

// Extracting fields.
IDIOM(field32, u32, (u32 x), x >> 5 & 0x7ff, (x & 0xffe0) >> 5, x << 16 >> 21, pun<Fields>(x).middle, x / 32 % 2048)
IDIOM(field64, u64, (u64 x), x >> 20 & 0xffffff, (x & 0xffffff00000) >> 20, x << 20 >> 40, pun<LongFields>(x).middle)
IDIOM(signed_field32, i32, (u32 x), i32(x << 7) >> 23, pun<Fields>(x).with_sign, ((x >> 16 & 0x1ff) ^ 0x100) - 0x100)
IDIOM(signed_field64, i64, (u64 x), i64(x << 7) >> 51, pun<LongFields>(x).with_sign, ((x >> 44 & 0x1fff) ^ 0x1000) - 0x1000)
IDIOM(low_field, u32, (u32 x), x & 31, x % 32, x << 27 >> 27, pun<Fields>(x).low)
IDIOM(high_field, u32, (u32 x), x >> 26, (x & 0xfc000000) >> 26, i32(x) >> 26 & 63, pun<Fields>(x).high)
IDIOM(second_byte, u32, (u32 x), x >> 8 & 255, u8(x >> 8), pun<Pixel>(x).green, u16(x) >> 8)
IDIOM(signed_byte, i32, (u32 x), i8(x >> 16), i32(x << 8) >> 24, i8(pun<Pixel>(x).blue))
IDIOM(extend_byte, i32, (u32 x), i8(x), i32(x << 24) >> 24, ((x & 255) ^ 128) - 128)
IDIOM(extend_word, i64, (u64 x), i32(x), i64(x << 32) >> 32, ((x & 0xffffffff) ^ 0x80000000) - 0x80000000)
IDIOM(upper_half, u32, (u64 x), x >> 32, pun<Halves>(x).high, (x & 0xffffffff00000000) / 0x100000000)
IDIOM(fixed_bit, u32, (u32 x), x >> 25 & 1, (x & 1 << 25) != 0, x & 1 << 25 ? 1 : 0, pun<Fields>(x).flag)
IDIOM(any_bit, u32, (u32 x, Below32 n), x >> n & 1, (x & 1u << n) != 0)
IDIOM(low_bits32, u32, (u32 x, Below32 n), x & ((1u << n) - 1), x & ~(~0u << n), x % (1u << n))
IDIOM(low_bits64, u64, (u64 x, Below64 n), x & ((1ull << n) - 1), x & ~(~0ull << n), x % (1ull << n))
IDIOM(any_field, u32, (u32 x, Below32 at, Below32 n), x >> at & ((1u << n) - 1), x >> at & ~(~0u << n))
IDIOM(sign_bit, u32, (i32 x), u32(x) >> 31, x < 0, x >> 31 & 1, -(x >> 31))
IDIOM(sign_mask, i32, (i32 x), x >> 31, -(x < 0), x < 0 ? -1 : 0, -(u32(x) >> 31))

// Inserting fields.
IDIOM(placed_field, u32, (u32 x), (x & 0x7ff) << 5, x << 5 & 0xffe0, x % 2048 * 32)
IDIOM(insert32, u32, (u32 x, u32 y), (x & ~0xffe0) | (y << 5 & 0xffe0), (x & ~0xffe0) + (y & 0x7ff) * 32,
      x ^ ((x ^ y << 5) & 0xffe0), ({ auto it = pun<Fields>(x); it.middle = y; pun<u32>(it); }))
IDIOM(insert64, u64, (u64 x, u64 y), (x & ~0xffffff00000) | (y & 0xffffff) << 20, x ^ ((x ^ y << 20) & 0xffffff00000),
      ({ auto it = pun<LongFields>(x); it.middle = y; pun<u64>(it); }))
IDIOM(insert_low, u32, (u32 x, u32 y), (x & ~31) | (y & 31), x >> 5 << 5 | y % 32, ({ auto it = pun<Fields>(x); it.low = y; pun<u32>(it); }))
IDIOM(insert_byte, u32, (u32 x, u32 y), (x & 0xff00ffff) | u8(y) << 16, ({ auto it = pun<Pixel>(x); it.blue = y; pun<u32>(it); }))
IDIOM(join_halves, u64, (u32 x, u32 y), x | u64(y) << 32, x + y * 0x100000000, pun<u64>(Halves{x, y}))
IDIOM(stored_field, void, (u32 *p, u32 y), *p = (*p & ~0xffe0) | (y & 0x7ff) << 5, ((Fields *)p)->middle = y)
IDIOM(set_bit, u64, (u64 x, Below64 n), x | 1ull << n, ~(~x & ~(1ull << n)))
IDIOM(clear_bit, u64, (u64 x, Below64 n), x & ~(1ull << n), ~(~x | 1ull << n), x & __builtin_rotateleft64(~1ull, n))
IDIOM(flip_bit, u32, (u32 x, Below32 n), x ^ 1u << n, (x | 1u << n) & ~(x & 1u << n))
IDIOM(blend, u32, (u32 x, u32 y, u32 m), (x & m) | (y & ~m), y ^ ((x ^ y) & m))

// Copies that are moves.
IDIOM(float_bits, u32, (float x), pun<u32>(x), through_union<u32>(x), __builtin_bit_cast(u32, x))
IDIOM(bits_double, double, (u64 x), pun<double>(x), through_union<double>(x), __builtin_bit_cast(double, x))
IDIOM(exponent, u32, (float x), pun<u32>(x) >> 23 & 255, pun<u32>(x) << 1 >> 24, (through_union<u32>(x) & 0x7f800000) >> 23)
IDIOM(with_exponent, float, (float x, u32 e), pun<float>((pun<u32>(x) & ~0x7f800000) | (e << 23 & 0x7f800000)),
      through_union<float>((through_union<u32>(x) & 0x807fffff) | u8(e) << 23))
IDIOM(double_exponent, i32, (double x), pun<u64>(x) >> 52 & 0x7ff, pun<Halves>(x).high >> 20 & 0x7ff)
IDIOM(copy_word, void, (u64 *__restrict to, u64 *__restrict from), *to = *from, __builtin_memcpy(to, from, 8),
      ({ for (int at = 0; at < 2; at++) ((u32 *)to)[at] = ((u32 *)from)[at]; }))

// Rotations and funnel shifts.
IDIOM(rotate7, u32, (u32 x), x << 7 | x >> 25, (x << 7) + (x >> 25), x << 7 ^ x >> 25, __builtin_rotateleft32(x, 7), x * 128 | x >> 25)
IDIOM(rotate_left32, u32, (u32 x, u32 n), x << (n & 31) | x >> (-n & 31), __builtin_rotateleft32(x, n),
      x << n % 32 | x >> (32 - n) % 32, n % 32 ? x << n % 32 | x >> (32 - n % 32) : x)
IDIOM(rotate_right64, u64, (u64 x, u32 n), x >> (n & 63) | x << (-n & 63), __builtin_rotateright64(x, n), x >> n % 64 | x << (64 - n) % 64)
IDIOM(rotate_within, u32, (u32 x, Within32 n), x >> n | x << (32 - n), (x >> n) + (x << (32 - n)), __builtin_rotateright32(x, n))
IDIOM(rotate_byte, u8, (u8 x), x << 3 | x >> 5, __builtin_rotateleft8(x, 3))
IDIOM(rotate_half, u16, (u16 x, u32 n), x << (n & 15) | x >> (-n & 15), __builtin_rotateleft16(x, n))
IDIOM(swap_halves, u64, (u64 x), x << 32 | x >> 32, pun<u64>(Halves{pun<Halves>(x).high, pun<Halves>(x).low}))
IDIOM(funnel13, u64, (u64 x, u64 y), x << 13 | y >> 51, (x << 13) + (y >> 51), (u128(x) << 64 | y) >> 51)
IDIOM(funnel_within, u64, (u64 x, u64 y, Within64 n), x << n | y >> (64 - n), __builtin_elementwise_fshl(x, y, u64(n)))
IDIOM(funnel_any, u32, (u32 x, u32 y, Below32 n), n ? x << n | y >> (32 - n) : x, __builtin_elementwise_fshl(x, y, u32(n)))

// Byte order.
IDIOM(swap16, u16, (u16 x), x << 8 | x >> 8, __builtin_bswap16(x), (x & 255) * 256 + x / 256)
IDIOM(swap32, u32, (u32 x), x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24, __builtin_bswap32(x),
      ({ u32 y = (x & 0xff00ff) << 8 | (x >> 8 & 0xff00ff); y << 16 | y >> 16; }),
      ({ auto it = pun<Pixel>(x); pun<u32>(Pixel{it.alpha, it.blue, it.green, it.red}); }))
IDIOM(swap64, u64, (u64 x), __builtin_bswap64(x), ({ u64 y = 0; for (int at = 0; at < 8; at++) y = y << 8 | u8(x >> 8 * at); y; }),
      ({ x = (x & 0xff00ff00ff00ff) << 8 | (x >> 8 & 0xff00ff00ff00ff); x = (x & 0xffff0000ffff) << 16 | (x >> 16 & 0xffff0000ffff); x << 32 | x >> 32; }))
IDIOM(reverse_bits, u32, (u32 x), __builtin_bitreverse32(x),
      ({ x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555); x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
         __builtin_bswap32((x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f)); }))

// Neighbouring loads and stores.
IDIOM(load16, u32, (u8 *p), p[0] | p[1] << 8, read<u16>(p), p[0] + 256 * p[1])
IDIOM(load32, u32, (u8 *p), p[0] | p[1] << 8 | p[2] << 16 | u32(p[3]) << 24, read<u32>(p), ((p[3] * 256u + p[2]) * 256 + p[1]) * 256 + p[0])
IDIOM(load64, u64, (u8 *p), read<u64>(p), ({ u64 x = 0; for (int at = 0; at < 8; at++) x |= u64(p[at]) << 8 * at; x; }))
IDIOM(load_big32, u32, (u8 *p), u32(p[0]) << 24 | p[1] << 16 | p[2] << 8 | p[3], __builtin_bswap32(read<u32>(p)),
      ({ u32 x = 0; for (int at = 0; at < 4; at++) x = x << 8 | p[at]; x; }))
IDIOM(load_halves, u64, (u64 *p), *p, ((u32 *)p)[0] | u64(((u32 *)p)[1]) << 32)
IDIOM(store16, void, (u8 *p, u32 x), (p[0] = x, p[1] = x >> 8), write<u16>(p, x), (p[1] = x / 256, p[0] = x % 256))
IDIOM(store32, void, (u8 *p, u32 x), (p[0] = x, p[1] = x >> 8, p[2] = x >> 16, p[3] = x >> 24), write(p, x),
      ({ for (int at = 0; at < 4; at++, x >>= 8) p[at] = x; }))
IDIOM(store_big32, void, (u8 *p, u32 x), (p[0] = x >> 24, p[1] = x >> 16, p[2] = x >> 8, p[3] = x), write(p, __builtin_bswap32(x)))
IDIOM(store_big64, void, (u8 *p, u64 x), write(p, __builtin_bswap64(x)), ({ for (int at = 0; at < 8; at++) p[at] = x >> (56 - 8 * at); }))
IDIOM(store_constants, void, (u8 *p), (p[0] = 'R', p[1] = 'I', p[2] = 'F', p[3] = 'F'), __builtin_memcpy(p, "RIFF", 4))
IDIOM(store_zeroes, void, (u32 *p), (p[0] = 0, p[1] = 0), __builtin_memset(p, 0, 8), *(Halves *)p = {})

// Extremes.
IDIOM(min_signed, i32, (i32 x, i32 y), x < y ? x : y, least(x, y), x >= y ? y : x, y ^ ((x ^ y) & -(x < y)))
IDIOM(max_unsigned, u64, (u64 x, u64 y), x > y ? x : y, most(x, y), ({ if (x < y) x = y; x; }))
IDIOM(at_least_zero, i32, (i32 x), x < 0 ? 0 : x, most(x, 0), x & ~(x >> 31))
IDIOM(clamp_byte, i32, (i32 x), x < 0 ? 0 : x > 255 ? 255 : x, least(most(x, 0), 255), most(least(x, 255), 0))
IDIOM(abs32, i32, (Negatable32 x), x < 0 ? -x : x, __builtin_abs(x), (x ^ x >> 31) - (x >> 31), (x + (x >> 31)) ^ x >> 31, most<i32>(x, -x))
IDIOM(abs64, i64, (Negatable64 x), x >= 0 ? x : -x, __builtin_llabs(x), (x ^ x >> 63) - (x >> 63))
IDIOM(negative_abs, i32, (Negatable32 x), x > 0 ? -x : x, -__builtin_abs(x))
IDIOM(distance, u32, (u32 x, u32 y), x > y ? x - y : y - x, most(x, y) - least(x, y))

// Saturation and overflow.
IDIOM(saturating_add, u32, (u32 x, u32 y), x + y < x ? ~0u : x + y, (x + y) | -(x + y < x), x > ~y ? ~0u : x + y,
      __builtin_elementwise_add_sat(x, y), ({ u32 sum; __builtin_add_overflow(x, y, &sum) ? ~0u : sum; }))
IDIOM(saturating_sub, u64, (u64 x, u64 y), x > y ? x - y : 0, most(x, y) - y, x - least(x, y), __builtin_elementwise_sub_sat(x, y))
IDIOM(saturating_signed, i32, (i32 x, i32 y), __builtin_elementwise_add_sat(x, y), least<i64>(most<i64>(i64(x) + y, -0x80000000ll), 0x7fffffff))
IDIOM(carry, bool, (u64 x, u64 y), x + y < x, x > ~y, ({ u64 sum; __builtin_add_overflow(x, y, &sum); }), y > ~0ull - x)
IDIOM(add_with_carry, u64, (u64 x, u64 y), x + y + (x + y < x), ({ u64 sum; bool over = __builtin_add_overflow(x, y, &sum); sum + over; }))
IDIOM(signed_overflow, bool, (i32 x, i32 y), ({ i32 sum; __builtin_add_overflow(x, y, &sum); }), i64(x) + y != i32(u32(x) + y),
      i32((x ^ (u32(x) + y)) & (y ^ (u32(x) + y))) < 0)
IDIOM(product_overflow, bool, (u64 x, u64 y), ({ u64 product; __builtin_mul_overflow(x, y, &product); }), x && x * y / x != y,
      u128(x) * y >> 64 != 0, x && y > ~0ull / x)

// Wide products.
IDIOM(widening_unsigned, u64, (u32 x, u32 y), u64(x) * y, (x & 0xffffffffull) * u64(y))
IDIOM(widening_signed, i64, (i32 x, i32 y), i64(x) * y, x * 1ll * y)
IDIOM(high32, u32, (u32 x, u32 y), u64(x) * y >> 32, pun<Halves>(u64(x) * y).high)
IDIOM(high64, u64, (u64 x, u64 y), u128(x) * y >> 64, u128(x) * y / (u128(1) << 64))
IDIOM(high_signed, i64, (i64 x, i64 y), i128(x) * y >> 64, u128(i128(x) * y) >> 64)
IDIOM(folded_product, u64, (u64 x, u64 y), u64(u128(x) * y >> 64) ^ x * y, ({ u128 z = u128(x) * y; z ^ z >> 64; }))

// Counting bits.
IDIOM(count_ones32, i32, (u32 x), __builtin_popcount(x),
      ({ x -= x >> 1 & 0x55555555; x = (x & 0x33333333) + (x >> 2 & 0x33333333); ((x + (x >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24; }))
IDIOM(count_ones64, i32, (u64 x), __builtin_popcountll(x),
      ({ x -= x >> 1 & ~0ull / 3; x = (x & ~0ull / 5) + (x >> 2 & ~0ull / 5); ((x + (x >> 4)) & ~0ull / 17) * (~0ull / 255) >> 56; }))
IDIOM(leading_zeros, i32, (u32 x), x ? __builtin_clz(x) : 32, __builtin_clzg(x, 32), x == 0 ? 32 : __builtin_clz(x))
IDIOM(trailing_zeros, i32, (u64 x), x ? __builtin_ctzll(x) : 64, __builtin_ctzg(x, 64), __builtin_popcountll(~x & (x - 1)))
IDIOM(logarithm, i32, (Nonzero32 x), 31 - __builtin_clz(x), 31 ^ __builtin_clz(x))
IDIOM(is_single_bit, bool, (u32 x), x && !(x & (x - 1)), __builtin_popcount(x) == 1)

// Complements, and the lowest bit.
IDIOM(and_not, u64, (u64 x, u64 y), x & ~y, ~(~x | y), x ^ (x & y), x - (x & y), (x | y) ^ y)
IDIOM(or_not, u32, (u32 x, u32 y), x | ~y, ~(~x & y))
IDIOM(equivalence, u32, (u32 x, u32 y), ~(x ^ y), x ^ ~y, (x & y) | ~(x | y))
IDIOM(clear_lowest, u64, (u64 x), x & (x - 1), x - (x & -x), x ^ (x & -x))
IDIOM(isolate_lowest, u32, (u32 x), x & -x, x & (~x + 1), x & ~(x - 1))
IDIOM(up_to_lowest, u32, (u32 x), x ^ (x - 1), ~(x ^ -x))

// The signs of floats.
IDIOM(float_negate, float, (float x), -x, pun<float>(pun<u32>(x) ^ 0x80000000), -0.0f - x)
IDIOM(float_abs, double, (double x), __builtin_fabs(x), pun<double>(pun<u64>(x) & ~0ull >> 1), pun<double>(pun<u64>(x) << 1 >> 1))
IDIOM(float_negative_abs, float, (float x), -__builtin_fabsf(x), pun<float>(pun<u32>(x) | 0x80000000))
IDIOM(copy_sign, float, (float x, float y), __builtin_copysignf(x, y), pun<float>((pun<u32>(x) & 0x7fffffff) | (pun<u32>(y) & 0x80000000)))
IDIOM(float_sign, bool, (double x), __builtin_signbit(x), pun<u64>(x) >> 63, pun<i64>(x) < 0)
