// What the tensor checks compute. A tile has one word for each of 256 threads. B is drawn once for the tile, in four
// parts, and each warp multiplies 16 new rows of A with the next part in every instruction. After a round of such
// instructions the sums go into the thread's digest, and the next round starts from zero at another scale.
//
// Registers are laid out as the PTX manual gives for a depth of eight registers, for mma and wgmma alike. Lane l has
// rows l / 4 and l / 4 + 8 of A and of the sums, registers l % 4 and l % 4 + 4 of those rows of A, and columns
// 2 (l % 4) and 2 (l % 4) + 1 of every eight.
#pragma once

#include "kernels/core/kernel.h"
#include "kernels/core/tap.h"
#include "kernels/tensor/model.h"

namespace gpusoak {

constexpr uint32_t kChainThreads = 256;
/// The instructions in a group, and the parts of B.
constexpr uint32_t kChainSteps = 4;

enum class Numbers {
  exact,     ///< few bits and one exponent, so that any card gives the same sums
  near_one,  ///< full mantissas in [0.5, 2)
  real       ///< full mantissas at every scale whose sums FP32 can hold
};

struct Chain {
  Numbers numbers;
  uint32_t rounds;
  uint32_t groups;  ///< per round
  /// How often a group runs. Each pass pairs its operands with other parts of B, so every product is still new.
  uint32_t passes = 1;
};

enum ChainVariant : uint32_t { kExactChain, kRealChain, kSustainedChain, kChainVariants };

GPUSOAK_SHARED constexpr Chain chain_of(uint32_t variant, uint32_t sustained_passes = 1) {
  if (variant == kExactChain) return {Numbers::exact, 1, 1};
  // Variants beyond the first three repeat the last two, for a check's second format.
  return (variant - kRealChain) % 2 == 0 ? Chain{Numbers::real, 4, 1}
                                         : Chain{Numbers::real, 256 / sustained_passes, 8, sustained_passes};
}

/// One thread's random bits for A. A linear congruential generator is cheap enough to keep up with the tensor cores,
/// and each thread's has an increment of its own, so no two follow the same cycle.
class OperandStream {
 public:
  GPUSOAK_SHARED OperandStream(uint64_t seed, uint32_t tile, uint32_t thread) {
    const uint64_t key = Dice(seed, tile, 1 + thread).wide();
    state_ = static_cast<Word>(key);
    increment_ = static_cast<Word>(key >> 32) | 1;
  }

  template <class Register>
  GPUSOAK_SHARED Register next() {
    const uint64_t low = word();
    return static_cast<Register>(sizeof(Register) == 8 ? uint64_t{word()} << 32 | low : low);
  }

 private:
  GPUSOAK_SHARED Word word() {
    state_ = state_ * 0x915f77f5U + increment_;
    return state_ ^ state_ >> 16;
  }

  Word state_;
  Word increment_;
};

/// A tile's B, and the scale of A in each round.
class ChainOperands {
 public:
  GPUSOAK_SHARED ChainOperands(const TensorFormat& format, Numbers numbers, uint64_t seed, uint32_t tile)
      : format_(format),
        numbers_(numbers),
        input_(seed, tile),
        b_window_(choose_b_window()),
        b_band_(band(b_window_)) {}

  /// B's registers lie as wgmma wants them in shared memory: 64 for every eight columns, which is two for each lane.
  GPUSOAK_SHARED static uint32_t b_index(uint32_t column, uint32_t place) {
    return column / 8 * 64 + place / 4 * 32 + column % 8 * 4 + place % 4;
  }

  template <class Register>
  GPUSOAK_SHARED Register b(uint32_t index) const {
    const uint64_t high = sizeof(Register) == 8 ? input_.word(kHighWords + index) : 0;
    return b_band_.operand(static_cast<Register>(high << 32 | input_.word(index)));
  }

  GPUSOAK_SHARED Window a_window(uint32_t round) const {
    if (numbers_ != Numbers::real) return b_window_;
    // From products that give subnormal sums, to those of which a round's worth can't overflow.
    const int sum_bias = format_.bits == 64 ? 1023 : 127;
    const int least = std::max(0, 2 * format_.bias() - sum_bias - 10 - b_window_.least);
    const int most = std::min(format_.last_finite_exponent(), 2 * format_.bias() + sum_bias - 12 - b_window_.most());
    const Word random = input_.word(kScales + 1 + round);
    return random_window(random, least, most, static_cast<int>(random % (format_.bits == 8 ? 3 : 4)));
  }

  /// Groups after a round's first are smaller. Sums that kept growing would cut off a wrong low bit too often.
  GPUSOAK_SHARED Band later_band(const Window& window) const {
    return band({numbers_ == Numbers::real ? std::max(0, window.least - 2) : window.least, window.width_bits});
  }

  GPUSOAK_SHARED Band band(const Window& window) const {
    return {format_, window, numbers_ == Numbers::exact ? format_.exact_mantissa_bits : format_.mantissa_bits};
  }

 private:
  static constexpr uint32_t kHighWords = 1 << 20;
  static constexpr uint32_t kScales = 2 << 20;

  GPUSOAK_SHARED Window choose_b_window() const {
    if (numbers_ == Numbers::exact) return {format_.bias(), 0};
    if (numbers_ == Numbers::near_one) return {format_.bias() - 1, 1};
    const Word random = input_.word(kScales);
    return random_window(random, 0, format_.last_finite_exponent(), static_cast<int>(random % 3));
  }

  TensorFormat format_;
  Numbers numbers_;
  Input input_;
  Window b_window_;
  Band b_band_;
};

/// Folds a round's sums into a digest, in four strands so that the device can overlap them.
template <class Sum>
GPUSOAK_SHARED inline Word digest_sums(Word digest, const Sum* sums, uint32_t count) {
  Word strands[4] = {digest};
  GPUSOAK_UNROLL(32)
  for (uint32_t i = 0; i < count; i += 4) {
    for (uint32_t strand = 0; strand < 4; ++strand) keep(strands[strand], sums[i + strand]);
  }
  return fold(fold(fold(strands[0], strands[1]), strands[2]), strands[3]);
}

/// What the host needs to know of an instruction.
struct TensorUnit {
  TensorFormat format;
  TensorPath path;
  uint32_t columns;  ///< of B. A thread has half as many sums.
  uint32_t sustained_passes = 1;

  Adder adder(int architecture) const { return adder_of(architecture, path, format); }
};

/// A tile on the host.
class HostChain {
 public:
  using Sums = std::span<const uint64_t>;

  HostChain(const TensorUnit& unit, const Adder& adder, const Chain& chain, uint64_t seed, uint32_t tile);

  /// Gives the bits of one thread's sums after each round. Every sum passes through the tap after every instruction.
  void run(uint32_t thread, FaultTap& tap, const std::function<void(Sums)>& after_round) const;
  Word digest(uint32_t thread, FaultTap tap = {}) const;

 private:
  TensorUnit unit_;
  Adder adder_;
  Chain chain_;
  uint64_t seed_;
  uint32_t tile_;
  ChainOperands operands_;
  std::vector<Line> columns_;  ///< of each part of B in turn
};

/// Flips one bit of one sum after one instruction, and says whether the round's result on Hopper changed.
bool chain_fault_shows(const TensorUnit& unit, Chain chain, uint64_t seed);

/// It gets two more variants, whose names end in the suffix.
struct SecondUnit {
  TensorUnit unit;
  std::string suffix;
};

/// Completes a check that has its name, summary, form, needs and load.
Kernel chain_check(Kernel kernel, const TensorUnit& unit, uint32_t shared_bytes,
                   const std::optional<SecondUnit>& second = {});

}  // namespace gpusoak
