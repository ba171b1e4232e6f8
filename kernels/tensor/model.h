// Every bit of a tensor-core sum. No manual says this, so the checks that rest on it are HostModels: where the model
// isn't proven, they use it only while the card agrees.
//
// An instruction works through a row's products in steps, each of which adds some of them to the accumulator at once.
// Products are exact and are not normalised. Every term is aligned to the largest exponent among those that aren't
// zero, and cut toward zero. The sum is then cut toward zero again, to fit FP32.
#pragma once

#include <array>
#include <span>

#include "kernels/tensor/formats.h"

namespace gpusoak {

/// By default, Hopper's.
struct Adder {
  int fraction_bits = 25;      ///< that an aligned term keeps
  int result_bits = 23;        ///< of the sum's mantissa
  uint32_t steps = 1;          ///< in an instruction of eight registers' depth
  int least_alignment = -133;  ///< the least exponent that terms are aligned to, however small they all are
  /// The instruction starts from zero, and an ordinary FP32 addition brings in the accumulator.
  bool adds_separately = false;
};

/// How an instruction gets to the multipliers.
enum class TensorPath {
  mma,
  mma_from_zero,  ///< with Adder::adds_separately
  wgmma
};

Adder adder_of(int architecture, TensorPath path, const TensorFormat& format);
/// Whether the model has been held against such a card over the whole range of numbers. A card that differs from it is
/// then wrong.
bool is_model_proven(int architecture);

/// A row of A or a column of B, for one instruction.
struct Line {
  Line() = default;
  /// From the eight registers that hold it, in the order of K.
  Line(const TensorFormat& format, std::span<const uint64_t, 8> registers);

  std::array<double, 32> values = {};
  std::array<int16_t, 32> exponents = {};  ///< a subnormal has the least normal one, and a zero one far below
};

/// The bits of the accumulator after one instruction. Integers wrap, and FP64 is a chain of IEEE FMAs.
uint64_t tensor_sum(const TensorFormat& format, const Adder& adder, const Line& a, const Line& b, uint64_t accumulator);

}  // namespace gpusoak
