// What the host and the patches that delay a kernel share.
#pragma once

#include <cstdint>

namespace gpusoak {

constexpr uint32_t kInstructionBytes = 16;
/// The last entry of a table stands for all that lies beyond, and for functions that the kernel calls elsewhere.
constexpr uint32_t kTabledInstructions = 1 << 16;

/// Blocks and addresses that share an entry only make more loads count as coming from an atomic.
struct LoadWatch {
  static constexpr uint32_t kBlocks = 1 << 20;
  static constexpr uint32_t kWords = 1 << 22;

  /// Cleared before each trial.
  struct OfTrial {
    uint32_t digests[kTabledInstructions];
    uint8_t block_has_atomic[kBlocks];
  } trial;
  uint32_t stores_after_atomic;
  uint8_t is_load[kTabledInstructions];
  uint8_t is_shared[kTabledInstructions];
  uint8_t follows_atomic[kTabledInstructions];
  uint8_t reads_target[kTabledInstructions];
  uint8_t is_target[kWords];
};

struct DelayTable {
  uint64_t first_pc;
  uint32_t has_atomics;
  uint8_t has_run[kTabledInstructions];

  /// Set before each batch.
  struct Choice {
    uint32_t watches_loads;
    uint8_t delays[kTabledInstructions];
  } choice;
  LoadWatch watch;
};

}  // namespace gpusoak
