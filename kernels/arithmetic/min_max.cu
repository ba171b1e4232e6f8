// Minimum and maximum in FP32, FP64, packed FP16 and integers. Softmax, pooling, clipping and top-k all rest on them.
// No operand is zero, since C++ doesn't say which of two zeros is the smaller.
#include <cuda_fp16.h>

#include "kernels/arithmetic/lanes.cuh"

namespace gpusoak::checks::min_max {
namespace {

[[maybe_unused]] GPUSOAK_SHARED inline float widen(Word half) {
  return __half2float(__half(__half_raw{static_cast<uint16_t>(half)}));
}

/// Of both halves of a word. Cards without the instruction take the host's way.
template <bool kLarger>
GPUSOAK_SHARED inline Word packed_extreme(Word a, Word b) {
  Word result = 0;
#if __CUDA_ARCH__ >= 800
  if constexpr (kLarger) {
    asm("max.f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
  } else {
    asm("min.f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
  }
#else
  for (int shift = 0; shift < 32; shift += 16) {
    result |= ((widen(a >> shift) > widen(b >> shift)) == kLarger ? a : b) & 0xffffU << shift;
  }
#endif
  return result;
}

struct Lane {
  static constexpr uint32_t kWords = 4;

  /// Numbers with close exponents, and neighbours that differ in a few low bits.
  template <class Real, class F, class Tap>
  GPUSOAK_SHARED static void reals(Operands& operands, Tap& tap, Word& digest) {
    const auto [a, factor, addend] = operands.triple<F>();
    const auto x = bits_as<Real>(a | 1);
    for (const auto other : {factor, addend, a ^ (operands.word() & 0xff)}) {
      keep(digest, tap(std::fmin(x, bits_as<Real>(other | 1))));
      keep(digest, tap(std::fmax(x, bits_as<Real>(other | 1))));
    }
  }

  template <class Tap>
  GPUSOAK_SHARED static void halves(Operands& operands, Tap& tap, Word& digest) {
    const auto low = operands.triple<Fp16>();
    const auto high = operands.triple<Fp16>();
    const Word a = high.a << 16 | low.a | 0x10001;
    const Word b = high.addend << 16 | low.addend | 0x10001;
    keep(digest, tap(packed_extreme<false>(a, b)));
    keep(digest, tap(packed_extreme<true>(a, b)));
  }

  template <class Integer, class Tap>
  GPUSOAK_SHARED static void integers(Operands& operands, Tap& tap, Word& digest) {
    const auto a = static_cast<Integer>(operands.pattern<Word>());
    const auto b = static_cast<Integer>(operands.pattern<Word>());
    keep(digest, tap(a < b ? a : b));
    keep(digest, tap(a > b ? a : b));
  }

  template <class Tap>
  GPUSOAK_SHARED static void run(Operands operands, uint32_t /*variant*/, Tap& tap, Word (&out)[kWords]) {
    for (uint32_t i = 0; i < kRounds / 2; ++i) {
      reals<float, Fp32>(operands, tap, out[0]);
      reals<double, Fp64>(operands, tap, out[1]);
      halves(operands, tap, out[2]);
      integers<int32_t>(operands, tap, out[3]);
      integers<uint32_t>(operands, tap, out[3]);
    }
  }
};

const Registration registration(lane_check<Lane>({
    .name = "min_max",
    .summary = "minimum and maximum in FP32, FP64, packed FP16 and integers",
}));

}  // namespace
}  // namespace gpusoak::checks::min_max
