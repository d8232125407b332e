// What the table of idioms is written with.
//
// `IDIOM(name, result, (parameters), way, ...)` defines a function for each way, named `name_0` and so on. All the ways
// of an idiom give the same result and leave the same memory.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
#ifdef __SIZEOF_INT128__
using u128 = unsigned __int128;
using i128 = __int128;
#else
using u128 = unsigned _BitInt(128);
using i128 = _BitInt(128);
#endif

// The runner tells these apart, and gives each only the values that its name allows.
#ifndef RANGED
#define RANGED(name, type, low, high) using name = type;
#endif
RANGED(Below32, u32, 0, 31)
RANGED(Below64, u64, 0, 63)
RANGED(Within32, u32, 1, 31)
RANGED(Within64, u64, 1, 63)
RANGED(Nonzero32, u32, 1, 0xffffffff)
RANGED(Negatable32, i32, -0x7fffffff, 0x7fffffff)
RANGED(Negatable64, i64, -0x7fffffffffffffff, 0x7fffffffffffffff)

#ifndef WAY
#define WAY(name, number, result, parameters, way) extern "C" result name##_##number parameters { return (result)(way); }
#endif
#define WAYS2(n, r, p, a, b) WAY(n, 0, r, p, a) WAY(n, 1, r, p, b)
#define WAYS3(n, r, p, a, b, c) WAYS2(n, r, p, a, b) WAY(n, 2, r, p, c)
#define WAYS4(n, r, p, a, b, c, d) WAYS3(n, r, p, a, b, c) WAY(n, 3, r, p, d)
#define WAYS5(n, r, p, a, b, c, d, e) WAYS4(n, r, p, a, b, c, d) WAY(n, 4, r, p, e)
#define SIXTH(a, b, c, d, e, f, ...) f
#define IDIOM(n, r, p, ...) SIXTH(__VA_ARGS__, WAYS5, WAYS4, WAYS3, WAYS2, )(n, r, p, __VA_ARGS__)

namespace {
template <class To, class From> To pun(From from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

template <class To, class From> To through_union(From from) {
  union { From from; To to; } both = {from};
  return both.to;
}

template <class T> T read(const u8 *from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T> void write(u8 *to, T value) { __builtin_memcpy(to, &value, sizeof value); }
template <class T> const T &least(const T &a, const T &b) { return b < a ? b : a; }
template <class T> const T &most(const T &a, const T &b) { return a < b ? b : a; }

struct Fields { u32 low : 5, middle : 11; i32 with_sign : 9; u32 flag : 1, high : 6; };
struct LongFields { u64 low : 20, middle : 24; i64 with_sign : 13; u64 high : 7; };
struct Halves { u32 low, high; };
struct Pixel { u8 red, green, blue, alpha; };
}  // namespace
