// Arithmetic that is more than one instruction: chains at full speed, and division. A tile is 1024 independent lanes,
// and one function computes a lane on the host and the device:
//
//   struct Lane {
//     static constexpr uint32_t kWords = ...;
//     template <class Tap> static void run(Operands operands, Tap& tap, Word (&out)[kWords]);
//   };
//
// Each intermediate result goes through `tap`, which also counts them as the lane's fresh operations.
#pragma once

#include "kernels/arithmetic/operands.cuh"
#include "kernels/core/tap.h"

namespace gpusoak {

constexpr uint32_t kLanes = 1024;

template <class Lane, class Tap>
GPUSOAK_SHARED inline void run_lane(const Problem& problem, uint32_t tile, uint32_t lane, Tap& tap, Word* out,
                                    size_t stride) {
  Word words[Lane::kWords] = {};
  Lane::run(Operands(problem.seed, tile, lane), tap, words);
  for (uint32_t i = 0; i < Lane::kWords; ++i) out[i * stride] = words[i];
}

template <class Lane>
__device__ inline void lane_tile(const Frame& frame) {
  const Tile tile(frame);
  const Problem problem = frame.problem();
  for (const uint32_t lane : tile.share(kLanes)) {
    DeviceTap tap;
    run_lane<Lane>(problem, tile.number(), lane, tap, tile.out() + lane, kLanes);
  }
}

template <class Lane>
uint32_t results_per_lane() {
  Word words[Lane::kWords];
  FaultTap counter;
  run_lane<Lane>({}, 0, 0, counter, words, 1);
  return counter.count;
}

/// Gives a kernel the host's side of a lane. A chain at full speed says what a result counts for in its speed. Any
/// other lane gets one tile per band of exponents.
template <class Lane>
Kernel with_lanes(Kernel kernel, double work_per_result = 0) {
  kernel.shape = [work_per_result](const Problem& /*problem*/) {
    static const double results = 1.0 * results_per_lane<Lane>() * kLanes;
    return Shape{.tile_words = Lane::kWords * kLanes,
                 .tiles = work_per_result > 0 ? 3 : kBands,
                 .work_per_slot = results * work_per_result,
                 .results_per_slot = results};
  };
  kernel.reference = [](const Problem& problem, uint32_t tile, std::span<Word> out) {
    NoTap tap;
    for (uint32_t lane = 0; lane < kLanes; ++lane) run_lane<Lane>(problem, tile, lane, tap, &out[lane], kLanes);
  };
  kernel.planted_fault_shows = [](uint64_t seed, uint32_t variant) {
    Dice dice(seed);
    const Problem problem{dice.wide(), variant};
    const uint32_t tile = dice.below(kBands);
    Word clean[Lane::kWords];
    Word faulty[Lane::kWords];
    FaultTap counter;
    run_lane<Lane>(problem, tile, 0, counter, clean, 1);
    FaultTap planter{dice.below(counter.count), dice.below(64)};
    run_lane<Lane>(problem, tile, 0, planter, faulty, 1);
    return memcmp(clean, faulty, sizeof clean) != 0;
  };
  return kernel;
}

}  // namespace gpusoak
