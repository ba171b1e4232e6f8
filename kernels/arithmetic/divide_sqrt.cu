// Division, reciprocal and square root, correctly rounded, in FP32 and FP64. Each is an approximation refined by FMAs,
// with a slow path for subnormals and extreme exponents that the outer bands reach. Integer division has no instruction
// either: it runs through the conversion and reciprocal units, and has been seen to fail on cards that pass all else.
#include "kernels/arithmetic/lanes.cuh"

namespace gpusoak::checks::divide_sqrt {
namespace {

struct Lane {
  static constexpr uint32_t kWords = 5;
  static constexpr uint32_t kRounds = 8;

  template <class Real, class Tap>
  GPUSOAK_SHARED static void round(Operands& operands, Tap& tap, Word& quotients, Word& roots) {
    const auto [a, factor, addend] = operands.reals<Real>();
    keep(quotients, tap(a / factor));
    keep(quotients, tap(a / (addend == 0 ? factor : addend)));
    keep(quotients, tap(1 / addend));
    keep(roots, tap(std::sqrt(std::fabs(a))));
    keep(roots, tap(std::sqrt(std::fabs(addend))));
  }

  template <class Unsigned, class Tap>
  GPUSOAK_SHARED static void divide_integers(Operands& operands, Tap& tap, Word& digest) {
    using Signed = std::make_signed_t<Unsigned>;
    const auto a = operands.pattern<Unsigned>();
    const auto b = operands.pattern<Unsigned>();
    // Never 0, and never -1, by which the least signed value can't be divided.
    const Unsigned divisor = (b >> operands.word() % (8 * sizeof(Unsigned)) | 2) & ~Unsigned{4};
    keep(digest, tap(a / divisor));
    keep(digest, tap(a % divisor));
    keep(digest, tap(static_cast<Signed>(a) / static_cast<Signed>(divisor)));
    keep(digest, tap(static_cast<Signed>(a) % static_cast<Signed>(divisor)));
  }

  template <class Tap>
  GPUSOAK_SHARED static void run(Operands operands, Tap& tap, Word (&out)[kWords]) {
    GPUSOAK_UNROLL(1)
    for (uint32_t i = 0; i < kRounds; ++i) {
      round<float>(operands, tap, out[0], out[1]);
      round<double>(operands, tap, out[2], out[3]);
    }
    GPUSOAK_UNROLL(1)
    for (uint32_t i = 0; i < kRounds; ++i) {
      divide_integers<Word>(operands, tap, out[4]);
      divide_integers<uint64_t>(operands, tap, out[4]);
    }
  }
};

__global__ void __launch_bounds__(kLanes) divide_sqrt(Frame frame) { lane_tile<Lane>(frame); }

const Registration registration(with_lanes<Lane>({
    .name = "divide_sqrt",
    .summary = "IEEE division, reciprocal and square root; integer division",
    .forms = {{.code = Tiled{.entry = divide_sqrt}}},
}));

}  // namespace
}  // namespace gpusoak::checks::divide_sqrt
