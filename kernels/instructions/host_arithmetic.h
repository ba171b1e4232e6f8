// What the rows' references need beyond C++: the narrow formats, and PTX's rules for flushing, rounding and NaNs.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <limits>
#include <numbers>
#include <span>

#include "kernels/instructions/reference.h"

namespace gpusoak::host {

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

template <class Unsigned>
auto as_signed(Unsigned value) {
  return static_cast<std::make_signed_t<Unsigned>>(value);
}

inline int64_t widen(Word value) { return as_signed(value); }

/// Whether its top bit is.
template <class T>
bool is_set(T value) {
  return as_signed(bits_as<std::conditional_t<sizeof(T) == 8, uint64_t, Word>>(value)) < 0;
}

inline Word swap_bytes(Word value) { return __builtin_bswap32(value); }

inline Word reversed(Word value) {
  Word result = 0;
  for (int bit = 0; bit < 32; ++bit) result |= (value >> bit & 1) << (31 - bit);
  return result;
}

/// Each nibble of the selector picks one of eight bytes, or with its top bit set, that byte's sign.
inline Word permute(Word low, Word high, Word selector) {
  Word result = 0;
  for (int place = 0; place < 4; ++place, selector >>= 4) {
    const auto byte = static_cast<int8_t>((uint64_t{high} << 32 | low) >> 8 * (selector & 7));
    result |= Word{static_cast<uint8_t>((selector & 8) != 0 ? byte >> 7 : byte)} << 8 * place;
  }
  return result;
}

/// Each carry goes into the next add.
inline Word add_with_carries(std::initializer_list<Word> terms) {
  uint64_t sum = 0;
  for (const Word term : terms) sum = (sum & 0xffffffff) + (sum >> 32) + term;
  return static_cast<Word>(sum + (sum >> 32));
}

inline Word dot_of_bytes(Word a, Word b) {
  Word sum = 0;
  for (int shift = 0; shift < 32; shift += 8) sum += static_cast<int8_t>(a >> shift) * static_cast<int8_t>(b >> shift);
  return sum;
}

inline Word byte_distances(Word a, Word b) {
  Word result = 0;
  for (int shift = 0; shift < 32; shift += 8)
    result |= static_cast<Word>(std::abs(static_cast<uint8_t>(a >> shift) - static_cast<uint8_t>(b >> shift))) << shift;
  return result;
}

template <class Real>
Real flush(Real value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(Real{0}, value) : value;
}

inline float saturate(float value) { return value > 0 ? std::min(value, 1.0F) : 0; }

template <class Real>
Real rounded_fma(int direction, Real a, Real b, Real c) {
  // Volatile, or the compiler would move the arithmetic out from between the two calls.
  const volatile Real first = a;
  std::fesetround(direction);
  const volatile Real result = std::fma(first, b, c);
  std::fesetround(FE_TONEAREST);
  return result;
}

/// A NaN gives way to a number, and -0 is less than +0.
template <std::floating_point Real>
Real most(Real a, Real b) {
  if (std::isunordered(a, b)) return std::isnan(a) ? b : a;
  return a > b || (a == b && std::signbit(b)) ? a : b;
}

inline float least(float a, float b) { return -most(-a, -b); }

inline float to_float_upward(Word value) {
  const auto nearest = static_cast<float>(value);
  return double{nearest} < value ? std::nextafter(nearest, HUGE_VALF) : nearest;
}

/// Of a whole number. It saturates.
template <class Integer, class Real>
Integer to_integer(Real value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return sizeof(Real) == 8 ? Limits::min() : 0;
  if (value >= static_cast<Real>(Limits::max())) return Limits::max();
  return value <= static_cast<Real>(Limits::min()) ? Limits::min() : static_cast<Integer>(value);
}

inline Word to_tf32(float value) {
  constexpr Word kKept = 0xffffe000;
  const Word bits = bits_as<Word>(value);
  return (std::isnan(value) ? 0x7fffffff : bits + 0xfff + (bits >> 13 & 1)) & kKept;
}

inline double from_high_word(Word word) { return flush(bits_as<double>(uint64_t{word} << 32)); }
inline Word high_word(double value) { return static_cast<Word>(bits_as<uint64_t>(value) >> 32); }

/// PTX bounds the error of a sine only for angles up to pi.
inline Word within_a_turn(float angle, float value) {
  return std::fabs(angle) <= std::numbers::pi_v<float> ? bits_as<Word>(value) : kUnbounded;
}

/// Two 16-bit numbers, each as the FP32 number of the same value.
template <bool kIsBf16>
struct HalfPair {
  float low;
  float high;

  static float decode(Word half) {
    return kIsBf16 ? bits_as<float>(half << 16) : __half2float(__half_raw{static_cast<uint16_t>(half)});
  }

  static Word encode(double value) {
    if (std::isnan(value)) return 0x7fff;
    return kIsBf16 ? __nv_bfloat16_raw(__double2bfloat16(value)).x : __half_raw(__double2half(value)).x;
  }

  static HalfPair from(Word bits) { return {decode(bits), decode(bits >> 16)}; }
  /// Rounds each to the nearest.
  static Word of(double low, double high) { return encode(high) << 16 | encode(low); }
};

using Fp16Pair = HalfPair<false>;
using Bf16Pair = HalfPair<true>;

/// a * b + c, where the product is exact in FP64. An inexact sum is made odd, so that rounding it again to fewer bits
/// gives what one rounding would.
inline double fused_to_odd(double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  const double c_part = sum - product;
  const double error = (product - (sum - c_part)) + (c - c_part);
  const bool must_move = std::isfinite(sum) && error != 0 && bits_as<uint64_t>(sum) % 2 == 0;
  return must_move ? std::nextafter(sum, error * HUGE_VAL) : sum;
}

template <bool kIsBf16>
Word fused(HalfPair<kIsBf16> a, HalfPair<kIsBf16> b, HalfPair<kIsBf16> c) {
  return HalfPair<kIsBf16>::of(fused_to_odd(a.low, b.low, c.low), fused_to_odd(a.high, b.high, c.high));
}

template <bool kIsBf16>
Word sum(HalfPair<kIsBf16> a, HalfPair<kIsBf16> b) {
  return fused(a, {1, 1}, b);
}

/// Adding -0 changes nothing, not even the sign of a zero.
template <bool kIsBf16>
Word product(HalfPair<kIsBf16> a, HalfPair<kIsBf16> b) {
  return fused(a, b, {-0.0F, -0.0F});
}

template <bool kIsBf16>
Word most(HalfPair<kIsBf16> a, HalfPair<kIsBf16> b) {
  return HalfPair<kIsBf16>::of(most(a.low, b.low), most(a.high, b.high));
}

template <bool kIsBf16>
Word greater_masks(HalfPair<kIsBf16> a, HalfPair<kIsBf16> b) {
  return (a.high > b.high ? 0xffff0000 : 0) | (a.low > b.low ? 0xffff : 0);
}

inline Word pack_fp8(__nv_fp8_interpretation_t format, float low, float high) {
  const auto encode = [&](float value) {
    return std::isnan(value) ? Word{0x7f} : Word{__nv_cvt_float_to_fp8(value, __NV_SATFINITE, format)};
  };
  return encode(high) << 8 | encode(low);
}

inline Word unpack_fp8(__nv_fp8_interpretation_t format, Word bytes) {
  const __half2_raw halves = __nv_cvt_fp8x2_to_halfraw2(static_cast<uint16_t>(bytes), format);
  return Word{halves.y} << 16 | halves.x;
}

/// The operands of all lanes of a warp, for the rows that cross lanes.
class Warp {
 public:
  explicit Warp(std::span<const RowOperands> lanes) : lanes_(lanes) {}

  const RowOperands& operands(uint32_t lane) const { return lanes_[lane]; }
  Word a(uint32_t lane) const { return static_cast<Word>(lanes_[lane].a); }

  Word ballot_of_less() const {
    return lanes_where([](const RowOperands& lane) { return lane.a < lane.b; });
  }

  Word lanes_whose_top_bits_are(Word bits) const {
    return lanes_where([&](const RowOperands& lane) { return lane.a >> 30 == bits; });
  }

  Word sum() const {
    Word total = 0;
    for (const RowOperands& lane : lanes_) total += static_cast<Word>(lane.a);
    return total;
  }

 private:
  template <class Test>
  Word lanes_where(Test test) const {
    Word mask = 0;
    for (uint32_t lane = 0; lane < kWarpLanes; ++lane) mask |= Word{test(lanes_[lane])} << lane;
    return mask;
  }

  std::span<const RowOperands> lanes_;
};

}  // namespace gpusoak::host
