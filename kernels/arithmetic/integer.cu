// Integer arithmetic, logic and comparisons in 32 and 64 bits, on the lanes and on the uniform datapath.
#include "kernels/arithmetic/row_check.cuh"

namespace gpusoak::checks::integer {
namespace {

struct Lane {
  static constexpr uint32_t kWords = 4;

  /// Multiplies, adds, rotations and logic with no digest between them. Each step can be undone, so an error stays.
  template <class Tap>
  GPUSOAK_SHARED static void run(Operands operands, Tap& tap, Word (&out)[kWords]) {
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
};

const Registration registration(row_check<RowCheck::integer, Lane>(with_lanes<Lane>(
    {.summary = "32- and 64-bit add, multiply, shifts, logic and compare", .variants = {{"default"}, {"sustained"}}},
    1)));

}  // namespace
}  // namespace gpusoak::checks::integer
