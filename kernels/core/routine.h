// A check that enqueues its own work, because that isn't a grid of blocks with a tile each.
#pragma once

#include <span>

#include "kernels/core/frame.h"
#include "kernels/core/interface.h"

struct CUstream_st;

namespace gpusoak {

/// The size of Trial::pinned.
constexpr size_t kPinnedBytes = size_t{16} << 20;

/// How many values of Trial::algorithm the plan tries.
constexpr uint32_t kAlgorithms = 8;

struct Trial {
  Problem problem;  ///< for the host; the seed of a fresh trial is known only on the device, from the frame
  Frame frame;
  CUstream_st* stream = nullptr;
  Word* pinned = nullptr;  ///< page-locked host memory
  uint32_t algorithm = 0;  ///< which of several ways to take, modulo their number

  template <class T>
  T* workspace_at(uint64_t byte) const {
    return reinterpret_cast<T*>(frame.workspace + byte / sizeof(Word));
  }
};

/// run() and digest() are captured into a graph: they only enqueue. The constructor runs while another batch has
/// the GPU, and must leave the workspace alone.
class Routine : public Interface {
 public:
  /// Once before a batch: writes inputs, and poisons raw_output().
  virtual void set_up(const Trial& /*trial*/) {}
  virtual void run(const Trial& trial) = 0;
  /// What run() writes, if that is too large to be the tiles themselves. Faults are planted here.
  virtual std::span<Word> raw_output(const Trial& /*trial*/) const { return {}; }
  /// Reduces raw_output() to tiles, and leaves it wrong for the next trial.
  virtual void digest(const Trial& /*trial*/) {}
};

}  // namespace gpusoak
