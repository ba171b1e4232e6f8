// Defects in single instructions, for a test build. Each instruction in row_defects.inc is wrong on six SMs of its own:
// lane 5 of every warp flips a bit in 1 of 2^28 results, chosen by their operands and by the SM. One more defect needs
// a single input, on a single lane of a single SM.
#pragma once

#include "kernels/core/tile.cuh"
#include "kernels/instructions/operands.h"

namespace gpusoak {

constexpr const char* kDefectiveRows[] = {
#include "tests/gpu/row_defects.inc"
};

constexpr int defect_number(RowId id) {
  for (size_t number = 0; number < std::size(kDefectiveRows); ++number) {
    if (find_row(kDefectiveRows[number]) == id) return static_cast<int>(number);
  }
  return -1;
}

template <RowId kId>
struct RowDefect {
  static constexpr int kNumber = defect_number(kId);
  static constexpr bool kIsActive = kNumber >= 0;
  static constexpr bool kIsEx2 = find_row("MUFU.EX2") == kId;

  template <class In, class Out>
  __device__ static Out apply(const OperandsOf<In>& operands, Out result) {
    uint32_t sm = 0;
    uint32_t warp = 0;
    asm("mov.u32 %0, %%smid; mov.u32 %1, %%warpid;" : "=r"(sm), "=r"(warp));
    const bool is_lane = threadIdx.x % kWarp == 5;
    // Everywhere else, values that 28 bits can't have.
    const Word trigger = is_lane && sm / 6 == kNumber ? scramble(sm + 1) >> 4 : 0xffffffff;
    const Word hash = static_cast<Word>(operands.a) * 0x9e3779b1U + static_cast<Word>(operands.b) * 0x85ebca6bU;
    const bool is_the_input = kIsEx2 && operands.a == 0x3e9b1c47 && is_lane && sm == 100 && warp % kSchedulers == 2;
    return hash >> 4 == trigger || is_the_input ? result ^ 1 : result;
  }
};

}  // namespace gpusoak

#define GPUSOAK_ROW_TAP RowDefect
