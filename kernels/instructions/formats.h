// The number formats that instructions take and give.
#pragma once

#include "kernels/core/bits.h"

namespace gpusoak {

/// How the bits of one register, or of a pair of registers, divide into numbers.
struct NumberFormat {
  uint32_t bits = 32;          ///< of one number
  uint32_t count = 1;          ///< of numbers that are packed together
  uint32_t mantissa_bits = 0;  ///< 0 for an integer
  bool has_infinity = true;

  constexpr bool operator==(const NumberFormat&) const = default;
  constexpr bool is_integer() const { return mantissa_bits == 0; }
  constexpr bool is_wide() const { return bits * count > 32; }
  constexpr uint64_t all() const { return ~uint64_t{0} >> (64 - bits); }
  constexpr uint64_t sign() const { return uint64_t{1} << (bits - 1); }
  constexpr uint64_t mantissa() const { return (uint64_t{1} << mantissa_bits) - 1; }
  constexpr uint64_t exponent() const { return all() & ~sign() & ~mantissa(); }
  constexpr uint64_t one() const { return exponent() >> 1 & exponent(); }
  constexpr bool is_nan(uint64_t number) const {
    return !is_integer() && (number & all() & ~sign()) > (has_infinity ? exponent() : sign() - 2);
  }
};

constexpr NumberFormat kInt32{32};
constexpr NumberFormat kInt64{64};
constexpr NumberFormat kFp32{32, 1, 23};
constexpr NumberFormat kFp64{64, 1, 52};
/// The upper half of an FP64 number, which is all that the special function unit reads and writes.
constexpr NumberFormat kFp64High{32, 1, 20};
constexpr NumberFormat kFp16{16, 1, 10};
constexpr NumberFormat kFp16Pair{16, 2, 10};
constexpr NumberFormat kBf16{16, 1, 7};
constexpr NumberFormat kBf16Pair{16, 2, 7};
constexpr NumberFormat kE4m3Pair{8, 2, 3, false};
constexpr NumberFormat kE5m2Pair{8, 2, 2};

/// What an instruction gives, and how much of it PTX specifies.
struct ResultKind {
  NumberFormat format = kInt32;
  bool is_predicate = false;
  bool flushes = false;  ///< subnormal results become zero
  /// An approximation may be off by this share of the true value, and by this amount more.
  double relative_error = 0;
  double absolute_error = 0;

  constexpr bool is_approximate() const { return relative_error > 0; }
};

/// A result without what PTX leaves open: a NaN's payload, and whether flushing comes before rounding or after it.
GPUSOAK_SHARED constexpr uint64_t specified_part(const ResultKind& kind, uint64_t result) {
  const NumberFormat format = kind.format;
  for (uint32_t shift = 0; shift < format.bits * format.count; shift += format.bits) {
    const uint64_t magnitude = result >> shift & (format.sign() - 1);
    if (format.is_nan(magnitude)) result |= format.all() << shift;
    if (kind.flushes && magnitude == format.mantissa() + 1) result ^= magnitude << shift;
  }
  return result;
}

}  // namespace gpusoak
