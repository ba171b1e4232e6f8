// The FP32 and FP64 checks: their rows, and chains of FMAs at full speed.
#pragma once

#include "kernels/arithmetic/row_check.cuh"

namespace gpusoak {

template <class Real, uint32_t kSteps>
struct MultiplyAdd {
  static constexpr uint32_t kWords = 4;

  using F = std::conditional_t<sizeof(Real) == 8, Fp64, Fp32>;

  /// A normal one.
  GPUSOAK_SHARED static Real power_of_two(int exponent) {
    return bits_as<Real>(static_cast<typename F::Bits>(F::kBias + exponent) << F::kMantissaBits);
  }

  /// Nothing but FMAs, for full speed. A digest of each result would halve that, so errors have to survive in the
  /// values themselves: two shears make a rotation, which neither damps an error nor overflows.
  template <class Tap>
  GPUSOAK_SHARED static void run(Operands operands, Tap& tap, Word (&out)[kWords]) {
    // Just below 2 the orbit is a thin ellipse, along which an error of one unit grows before rounding can undo it. A
    // quarter of the lanes give that up for any mantissa. Two different shears would cost a fifth of the speed.
    const Real shear = operands.word() % 4 == 0 ? Real{1.49} + Real{0.49} * operands.real()
                                                : Real{1.98} + Real{0.01} * operands.real();
    // Each lane has a scale of its own, from the subnormals up to where the orbit would overflow.
    const int exponent = operands.between(1 - F::kBias - 6, F::kBias - 8);
    const auto scaled = [&](Real value) {
      return value * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2);
    };
    Real x[kWords];
    Real y[kWords];
    for (uint32_t i = 0; i < kWords; ++i) {
      x[i] = scaled(operands.real());
      y[i] = scaled(operands.real());
    }
    GPUSOAK_UNROLL(32)
    for (uint32_t step = 0; step < kSteps; ++step) {
      for (uint32_t i = 0; i < kWords; ++i) x[i] = tap(fma(shear, y[i], x[i]));
      for (uint32_t i = 0; i < kWords; ++i) y[i] = tap(fma(-shear, x[i], y[i]));
    }
    for (uint32_t i = 0; i < kWords; ++i) {
      keep(out[i], x[i]);
      keep(out[i], y[i]);
    }
  }

  template <RowCheck kCheck>
  static Kernel check(const std::string& summary) {
    constexpr double kOperationsPerFma = 2;
    return row_check<kCheck, MultiplyAdd>(
        with_lanes<MultiplyAdd>({.summary = summary, .variants = {{"bands"}, {"sustained"}}}, kOperationsPerFma));
  }
};

}  // namespace gpusoak
