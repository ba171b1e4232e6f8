// The hardware seam of the walk over instructions. It has a stream of its own, so a walk can run beside a batch.
//
// Every SM walks the same legs. Each of its four schedulers has a queue of all of them, from which up to four warps
// take one after another. So every lane computes every operand, and legs of different pipes run side by side.
#pragma once

#include "kernels/device/device.h"
#include "kernels/instructions/reference.h"

namespace gpusoak {

/// How many legs a scheduler works on at a time, at most.
constexpr uint32_t kLegsAtOnce = 4;
constexpr uint32_t kMostLegs = kRowCount;

/// What one launch delivered. Each SM's part is a copy, since all should be the same.
struct Digests {
  struct Copy {
    uint32_t sm = kNoSm;    ///< none if preemption moved the block
    std::span<Word> words;  ///< `lanes` for each leg; valid until the next start()
  };

  uint32_t lanes = kSmLanes;
  std::vector<Copy> copies = {};
  std::vector<double> leg_seconds = {};  ///< its share of the launch's time
  double device_seconds = 0;
};

class Walker : public Interface {
 public:
  /// A real GPU returns at once. A simulated one takes as long as is expected of it.
  virtual void start(std::span<const Leg> legs, uint32_t legs_at_once, std::chrono::duration<double> expected) = 0;
  virtual bool is_done() = 0;
  /// Waits for the end.
  virtual Digests finish() = 0;
  /// What one lane gives for a step's operands, as warp_operands() has them, result by result and outside the walk's
  /// loop. Empty if the launch didn't reach that lane.
  virtual std::vector<uint64_t> results_of(RowId row, std::span<const RowOperands> operands, uint32_t sm,
                                           uint32_t lane) = 0;
};

/// Of the device that this thread has opened.
std::unique_ptr<Walker> open_cuda_walker(const Card& card);
std::unique_ptr<Walker> open_simulated_walker(const Card& card);

inline std::unique_ptr<Walker> open_walker(const Card& card) {
  return card.simulated ? open_simulated_walker(card) : open_cuda_walker(card);
}

}  // namespace gpusoak
