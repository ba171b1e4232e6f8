// Integer arithmetic in 32 and 64 bits. Division and modulo have no instruction of their own: they run through the
// conversion and reciprocal units, and have been seen to fail on cards that pass everything else.
#include <bit>

#include "kernels/arithmetic/lanes.cuh"

namespace gpusoak::checks::integer {
namespace {

struct BitCounts {
  Word ones, leading_zeros, reversed;
};

GPUSOAK_SHARED inline BitCounts count_bits(Word x) {
#ifdef __CUDA_ARCH__
  return {static_cast<Word>(__popc(x)), static_cast<Word>(__clz(static_cast<int>(x))), __brev(x)};
#else
  Word reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= (x >> bit & 1) << (31 - bit);
  return {static_cast<Word>(std::popcount(x)), static_cast<Word>(std::countl_zero(x)), reversed};
#endif
}

struct Lane {
  static constexpr uint32_t kWords = 4;

  template <class Unsigned, class Tap>
  GPUSOAK_SHARED static void round(Operands& operands, Tap& tap, Word (&out)[kWords]) {
    using Signed = std::make_signed_t<Unsigned>;
    const auto a = operands.pattern<Unsigned>();
    const auto b = operands.pattern<Unsigned>();
    const Word shift = operands.word() % (8 * sizeof(Unsigned));
    // Never 0, and never -1, by which the least signed value can't be divided.
    const Unsigned divisor = (b >> shift | 2) & ~Unsigned{4};

    keep(out[0], tap(a * b + divisor));
    keep(out[0], tap(a - b));
    keep(out[0], tap(uint64_t{static_cast<Word>(a)} * static_cast<Word>(b)));
    keep(out[1], tap(a / divisor));
    keep(out[1], tap(a % divisor));
    keep(out[1], tap(static_cast<Signed>(a) / static_cast<Signed>(divisor)));
    keep(out[1], tap(static_cast<Signed>(a) % static_cast<Signed>(divisor)));
    keep(out[2], tap(a << shift));
    keep(out[2], tap(static_cast<Signed>(a) >> shift));
    keep(out[2], tap(rotate(static_cast<Word>(b), shift)));
    keep(out[3], tap((a & b) ^ (~a | divisor)));
    keep(out[3], tap(a < b ? a : b));
    const BitCounts counts = count_bits(static_cast<Word>(a >> shift));
    keep(out[3], tap(counts.ones));
    keep(out[3], tap(counts.leading_zeros));
    keep(out[3], tap(counts.reversed));
  }

  /// Multiplies, adds, rotations and logic with no digest between them. Each step can be undone, so an error stays.
  template <class Tap>
  GPUSOAK_SHARED static void sustained(Operands& operands, Tap& tap, Word (&out)[kWords]) {
    constexpr uint32_t kSteps = 512;
    struct Chain {
      Word x, y, z;
    };
    Chain chains[kWords];
    for (Chain& chain : chains) chain = {operands.word(), operands.word(), operands.word()};
    GPUSOAK_UNROLL(8)
    for (uint32_t step = 0; step < kSteps; ++step) {
      for (auto& [x, y, z] : chains) {
        y = tap(y + tap(static_cast<Word>(uint64_t{x} * z >> 32)));
        z = tap(z ^ tap(rotate(y, x)));
        x = tap(y * z + x);
      }
    }
    for (uint32_t i = 0; i < kWords; ++i) out[i] = fold(fold(chains[i].x, chains[i].y), chains[i].z);
  }

  template <class Tap>
  GPUSOAK_SHARED static void run(Operands operands, uint32_t variant, Tap& tap, Word (&out)[kWords]) {
    if (variant == kSustained) return sustained(operands, tap, out);
    for (uint32_t i = 0; i < kRounds / 2; ++i) {
      round<Word>(operands, tap, out);
      round<uint64_t>(operands, tap, out);
    }
  }
};

const Registration registration(lane_check<Lane>({
    .name = "integer",
    .summary = "32- and 64-bit multiply, divide, modulo, shifts and bit operations",
    .variants = {{"default"}, {"sustained"}},
}));

}  // namespace
}  // namespace gpusoak::checks::integer
