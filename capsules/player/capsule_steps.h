// gpusoak's own kernels around a capsule's launch.
#pragma once

#include "capsules/player/comparison.h"
#include "kernels/core/cuda.h"
#include "kernels/device/device.h"

namespace gpusoak {

constexpr uint32_t kPieceBytes = 32 << 10;
/// A piece starts at a multiple of this within its buffer.
constexpr uint32_t kPieceAlignment = 16;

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
  uint32_t trial = 0;
  unsigned long long* digests = nullptr;
  DifferenceLog* log = nullptr;
  Difference* differences = nullptr;
  BufferScore* buffers = nullptr;
};

void load_capsule_steps(const Card& card);
/// Compares what a trial has left, and restores the memory for the next.
void enqueue_restoration(const Restoration& restoration, cudaStream_t stream);
void enqueue_shared_fill(Word value, const Card& card, cudaStream_t stream);
/// Keeps other blocks off a random part of the SMs for a moment. It needs a stream of its own, and what follows on the
/// main stream waits until it has begun.
void enqueue_sm_occupation(uint64_t seed, const Card& card, cudaStream_t own_stream, cudaStream_t main_stream);

}  // namespace gpusoak
