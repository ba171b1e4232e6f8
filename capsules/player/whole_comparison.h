// The kernel that compares and restores all memory of a single launch.
#pragma once

#include "capsules/player/comparison.h"
#include "kernels/device/steps.h"

namespace gpusoak {

/// The part of a buffer that one block restores and compares.
struct Piece {
  uint8_t* live;
  const uint8_t* before;  ///< the same as `after` where the launch changes nothing
  const uint8_t* after;
  uint64_t offset;
  uint32_t bytes;
  uint32_t buffer;
  bool is_unwritten;
};

struct DifferenceLog {
  uint32_t first_failed_trial;  ///< counted from 1
  uint32_t count;               ///< may be over the limit
};

struct Restoration {
  const Piece* pieces = nullptr;
  uint32_t piece_count = 0;
  bool poison_unwritten = false;
  bool compares = false;
  const Progress* progress = nullptr;
  unsigned long long* digests = nullptr;
  DifferenceLog* log = nullptr;
  Difference* differences = nullptr;
  BufferScore* buffers = nullptr;
};

void load_whole_comparison(const Card& card);
/// Compares what a trial has left, and restores the memory for the next.
void enqueue_restoration(const Restoration& restoration, cudaStream_t stream);

}  // namespace gpusoak
