// What the host and the patches that delay a kernel share.
#pragma once

#include <cstdint>

namespace gpusoak {

struct DelayTable {
  static constexpr uint32_t kInstructionBytes = 16;
  /// The last entry stands for all that lies beyond, and for functions that the kernel calls elsewhere.
  static constexpr uint32_t kInstructions = 1 << 16;

  uint64_t first_pc;
  uint32_t has_atomics;
  uint8_t delays[kInstructions];
  uint8_t has_run[kInstructions];
};

}  // namespace gpusoak
