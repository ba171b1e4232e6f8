// The operands of a walk, and its digest. Both are functions of a counter, the step, that host and device share.
//
// In a step, each lane computes 2048 results, in rounds. An instruction with up to 32 bits of input gets a bijection of
// the counter, which each lap chooses anew. A wider one gets a few operands that are held for the step and a few new
// ones in each round, and computes every pair. That spends less than one instruction on each result, beside the
// result's own.
#pragma once

#include <type_traits>

#include "kernels/instructions/bands.h"

namespace gpusoak {

/// An SM has four schedulers of 32 lanes, each with its own units. Lane n is lane n % 32 of scheduler n / 32.
constexpr uint32_t kSchedulers = 4;
constexpr uint32_t kWarpLanes = 32;
constexpr uint32_t kSmLanes = kSchedulers * kWarpLanes;
constexpr uint32_t kStepResults = 2048;

template <class Bits>
struct OperandsOf {
  Bits a = 0, b = 0, c = 0;
};

/// Of any row.
using RowOperands = OperandsOf<uint64_t>;

/// One lane's step through every input of one operand.
class LapStep {
 public:
  static constexpr uint32_t kRoundResults = 32;

  GPUSOAK_SHARED LapStep(uint32_t lap_bits, uint64_t step, uint32_t lane) {
    const uint64_t key = mix(step * kStepResults >> lap_bits);
    stride_ = (static_cast<Word>(key) | 1) * kRoundResults;
    // Each lane starts elsewhere, so that lanes which share a unit see different inputs.
    next_ = (static_cast<Word>(step) * (kStepResults / kRoundResults) + lane * 0x9e3779b1U) * stride_ +
            static_cast<Word>(key >> 32) * kRoundResults;
  }

  GPUSOAK_SHARED void end_round(Walk /*walk*/) { next_ += stride_; }
  /// The low bits say which of the round's results this is. The others are flipped, so that most wires switch.
  GPUSOAK_SHARED OperandsOf<Word> operands(uint32_t result, Walk /*walk*/) const {
    return {next_ ^ (scramble(result + 1) * kRoundResults + result)};
  }

 private:
  Word stride_;
  Word next_;
};

/// One lane's step through a pair of bands.
template <class Bits>
class BandStep {
 public:
  /// Pairs of registers get fewer, since a walk has to fit beside the tensor cores' kernel.
  static constexpr uint32_t kQuick = sizeof(Bits) == 8 ? 2 : 4;
  static constexpr uint32_t kHeld = sizeof(Bits) == 8 ? 8 : 16;
  static constexpr uint32_t kRoundResults = kQuick * kHeld;

  GPUSOAK_SHARED BandStep(const BandPair& bands, uint64_t step, uint32_t lane)
      : varies_(static_cast<Bits>(bands.quick.varies)) {
    const uint64_t first = mix(step * kSmLanes + lane);
    const uint64_t second = mix(first);
    const uint64_t drawn = sizeof(Bits) == 8 ? second : first >> 32;
    const uint64_t own = (drawn & bands.shared) | ((second << 32 | second >> 32) & ~bands.shared);
    next_ = static_cast<Bits>(first);
    fixed_ = static_cast<Bits>((drawn & bands.quick.drawn) | bands.quick.set);
    GPUSOAK_UNROLL(kHeld)
    for (uint32_t i = 0; i < kHeld; ++i)
      held_[i] = static_cast<Bits>(((next_ + i * kHeldStride) & bands.held.varies) | (own & bands.held.drawn) |
                                   bands.held.set);
  }

  GPUSOAK_SHARED void end_round(Walk walk) { next_ += (walk == Walk::single ? kRoundResults : kQuick) * kQuickStride; }

  GPUSOAK_SHARED OperandsOf<Bits> operands(uint32_t result, Walk walk) const {
    if (walk == Walk::single) return {quick(result)};
    const Bits changing = quick(result / kHeld);
    const Bits held = held_[result % kHeld];
    const Bits third = quick((result / kHeld + 1) % kQuick);
    return walk == Walk::pairs && result % 2 == 1 ? OperandsOf<Bits>{held, changing, third}
                                                  : OperandsOf<Bits>{changing, held, third};
  }

 private:
  static constexpr auto kQuickStride = static_cast<Bits>(0x9e3779b97f4a7c15ULL >> (64 - 8 * sizeof(Bits)));
  static constexpr auto kHeldStride = static_cast<Bits>(0xd1342543de82ef95ULL >> (64 - 8 * sizeof(Bits)));

  GPUSOAK_SHARED Bits quick(uint32_t index) const { return ((next_ + index * kQuickStride) & varies_) | fixed_; }

  Bits varies_;
  Bits fixed_;
  Bits next_;
  Bits held_[kHeld];
};

/// Calls `use` with a lane's step of either kind.
template <class Use>
GPUSOAK_SHARED inline auto with_step(const BandTable& bands, const OperandSpace& space, uint64_t step, uint32_t lane,
                                     Use use) {
  if (space.walk == Walk::every_input) return use(LapStep(space.lap_bits, step, lane));
  if (space.is_wide()) return use(BandStep<uint64_t>(bands.at(space.values, step), step, lane));
  return use(BandStep<Word>(bands.at(space.values, step), step, lane));
}

/// Adds a round's results to a digest. An add takes two results at once, and the digest is a bijection of each, so one
/// wrong word always shows. The last enters apart from the others, so that a bit which is wrong in all doesn't cancel.
template <uint32_t kResults, class ResultAt>
GPUSOAK_SHARED inline Word digest_values(Word digest, Word multiplier, ResultAt result_at) {
  Word last = 0;
  GPUSOAK_UNROLL(kResults)
  for (uint32_t index = 0; index < kResults; ++index) {
    const auto result = result_at(index);
    if constexpr (sizeof(result) == 8) digest += static_cast<Word>(result >> 32);
    (index + 1 < kResults ? digest : last) += static_cast<Word>(result);
  }
  return rotate(digest, 5) * multiplier + last;
}

/// The same for comparisons. `add_if_true(digest, weight, index)` adds the weight if that result is true.
template <uint32_t kResults, class AddIfTrue>
GPUSOAK_SHARED inline Word digest_truths(Word digest, Word multiplier, AddIfTrue add_if_true) {
  GPUSOAK_UNROLL(kResults)
  for (uint32_t index = 0; index < kResults; ++index) add_if_true(digest, 2 * index + 1, index);
  return rotate(digest, 5) * multiplier;
}

/// Each row's digest has an odd multiplier of its own, by which a test finds its loop in the machine code.
constexpr Word multiplier_of(RowId row) { return 0x9e370001U + 2 * row; }

}  // namespace gpusoak
