// Division, reciprocal and square root, correctly rounded, in FP32 and FP64. Each is an approximation refined by FMAs,
// with a slow path for subnormals and extreme exponents that the outer bands reach.
#include "kernels/arithmetic/lanes.cuh"

namespace gpusoak::checks::divide_sqrt {
namespace {

struct Lane {
  static constexpr uint32_t kWords = 4;

  template <class Real, class Tap>
  GPUSOAK_SHARED static void round(Operands& operands, Tap& tap, Word& quotients, Word& roots) {
    const auto [a, factor, addend] = operands.reals<Real>();
    keep(quotients, tap(a / factor));
    keep(quotients, tap(a / (addend == 0 ? factor : addend)));
    keep(quotients, tap(1 / addend));
    keep(roots, tap(std::sqrt(std::fabs(a))));
    keep(roots, tap(std::sqrt(std::fabs(addend))));
  }

  template <class Tap>
  GPUSOAK_SHARED static void run(Operands operands, uint32_t /*variant*/, Tap& tap, Word (&out)[kWords]) {
    for (uint32_t i = 0; i < kRounds / 2; ++i) {
      round<float>(operands, tap, out[0], out[1]);
      round<double>(operands, tap, out[2], out[3]);
    }
  }
};

const Registration registration(lane_check<Lane>({
    .name = "divide_sqrt",
    .summary = "IEEE division, reciprocal and square root in FP32 and FP64",
}));

}  // namespace
}  // namespace gpusoak::checks::divide_sqrt
