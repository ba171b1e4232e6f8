// What the host and the patches that delay a kernel share.
#pragma once

#include <cstdint>

namespace gpusoak {

constexpr uint32_t kInstructionBytes = 16;
/// The last entry of a table stands for all that lies beyond, and for functions that the kernel calls elsewhere.
constexpr uint32_t kTabledInstructions = 1 << 16;
/// More than any block has.
constexpr uint32_t kSharedWords = 1 << 16;

/// Blocks and addresses that share an entry only make more loads count as coming from an atomic.
struct AccessWatch {
  static constexpr uint32_t kBlocks = 1 << 20;
  static constexpr uint32_t kWords = 1 << 22;

  /// Cleared before each trial.
  struct OfTrial {
    uint32_t digests[kTabledInstructions];
    uint32_t sums[kTabledInstructions];
    uint8_t block_has_atomic[kBlocks];
  } trial;
  uint32_t stores_after_atomic;
  uint8_t is_load[kTabledInstructions];
  uint8_t is_shared[kTabledInstructions];
  uint8_t follows_atomic[kTabledInstructions];
  uint8_t reads_target[kTabledInstructions];
  uint8_t feeds_atomic[kTabledInstructions];
  uint8_t overwrites_atomics[kTabledInstructions];
  uint8_t is_target[kWords];
  uint8_t is_shared_target[kSharedWords];
};

/// Only the patches read it. It is cleared before each trial, and has room for all blocks that an H200 holds at once.
struct SharedHistory {
  using Entry = unsigned long long;
  static constexpr uint32_t kWords = 1 << 23;
  static constexpr uint32_t kThreads = 1 << 20;

  struct Thread {
    uint32_t phase;
    Entry last_load;
  };

  Entry words[kWords];  ///< a phase in the upper half, and a bit for each warp in the lower
  Thread threads[kThreads];
};

struct DelayTable {
  uint64_t first_pc;
  uint32_t shared_words_per_block;
  uint32_t has_atomics;
  uint8_t has_run[kTabledInstructions];

  /// Set before each batch.
  struct Choice {
    SharedHistory* history;  ///< only in a batch that watches accesses
    uint8_t delays[kTabledInstructions];
  } choice;
  AccessWatch watch;
};

}  // namespace gpusoak
