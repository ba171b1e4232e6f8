// The bands of values that the operands of wider instructions are drawn from. A defect can be confined to one.
#pragma once

#include "kernels/instructions/row.h"

namespace gpusoak {

/// Masks for an operand's bits. A bit in none of them is 0.
struct OperandBand {
  uint64_t varies;  ///< new in each operand
  uint64_t drawn;   ///< random, and the same for a lane's whole step
  uint64_t set;
};

/// The bands of the operands that change in each round, and of those that are held for a step.
struct BandPair {
  OperandBand quick;
  OperandBand held;
  uint64_t shared;  ///< drawn bits that are the same in both
};

/// Steps take the pairs in turn.
constexpr uint32_t kBandPairs = 32;

struct BandTable {
  BandPair pairs[static_cast<size_t>(Values::count)][kBandPairs];

  GPUSOAK_SHARED const BandPair& at(Values values, uint64_t step) const {
    return pairs[static_cast<size_t>(values)][step % kBandPairs];
  }
};

const BandTable& band_table();

}  // namespace gpusoak
