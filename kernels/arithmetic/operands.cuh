// Inputs for the lanes. Defects can be confined to a band of values, so each tile takes one band of exponents, the
// lowest with the subnormals, and mantissas rotate through random, dense, sparse and solid bits. Operands are always
// finite: no operation on them makes a NaN, whose payload would differ between host and device.
#pragma once

#include "kernels/core/tile.cuh"

namespace gpusoak {

constexpr uint32_t kBands = 16;

template <class StorageBits, int kExponent, int kMantissa>
struct Format {
  using Bits = StorageBits;
  static constexpr int kMantissaBits = kMantissa;
  static constexpr int kSignBit = kExponent + kMantissa;
  static constexpr int kExponents = 1 << kExponent;
  static constexpr int kBias = kExponents / 2 - 1;
};
using Fp32 = Format<Word, 8, 23>;
using Fp64 = Format<uint64_t, 11, 52>;

/// `a` is in the tile's band, `factor` is near 1, and `addend` is close enough to `a` that their mantissas overlap.
template <class T>
struct Triple {
  T a, factor, addend;
};

class Operands {
 public:
  GPUSOAK_SHARED Operands(uint64_t seed, uint32_t tile, uint32_t lane)
      : input_(seed, tile * 0x10000 + lane), band_(tile % kBands) {}

  GPUSOAK_SHARED Word word() { return input_.word(next_++); }
  GPUSOAK_SHARED float real() { return input_.real(next_++); }
  GPUSOAK_SHARED int between(int least, int most) { return least + static_cast<int>(word() % (most - least + 1)); }

  template <class Bits>
  GPUSOAK_SHARED Bits pattern() {
    const Word kind = word() % 8;
    const Bits x = random<Bits>();
    const Bits y = x * 0x9e3779b1U >> 3 ^ x << 11;
    if (kind < 4) return x;
    if (kind < 6) return x | y;
    return kind == 6 ? x & y : ~Bits{0} << x % 4;
  }

  /// A number with this biased exponent, or the nearest finite one.
  template <class F>
  GPUSOAK_SHARED typename F::Bits with_exponent(int exponent) {
    using Bits = typename F::Bits;
    const int finite = exponent > F::kExponents - 2 ? F::kExponents - 2 : exponent;
    const Bits sign = word() & 1;
    const Bits mantissa = pattern<Bits>() & ((Bits{1} << F::kMantissaBits) - 1);
    return sign << F::kSignBit | static_cast<Bits>(finite < 0 ? 0 : finite) << F::kMantissaBits | mantissa;
  }

  template <class F>
  GPUSOAK_SHARED Triple<typename F::Bits> triple() {
    constexpr int kWidth = F::kExponents / kBands;
    int exponent = static_cast<int>(band_) * kWidth + between(0, kWidth - 1);
    if (band_ == 0) exponent *= between(0, 1);
    return {with_exponent<F>(exponent), with_exponent<F>(F::kBias + between(-3, 2)),
            with_exponent<F>(exponent + between(-F::kMantissaBits, F::kMantissaBits) * between(0, 1))};
  }

  /// The same as float or double.
  template <class Real>
  GPUSOAK_SHARED Triple<Real> reals() {
    const auto [a, factor, addend] = triple<std::conditional_t<sizeof(Real) == 8, Fp64, Fp32>>();
    return {bits_as<Real>(a), bits_as<Real>(factor), bits_as<Real>(addend)};
  }

 private:
  template <class Bits>
  GPUSOAK_SHARED Bits random() {
    const uint64_t low = word();
    return static_cast<Bits>(sizeof(Bits) == 8 ? uint64_t{word()} << 32 | low : low);
  }

  Input input_;
  uint32_t band_;
  uint32_t next_ = 0;
};

}  // namespace gpusoak
