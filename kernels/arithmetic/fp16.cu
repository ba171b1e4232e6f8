// Packed FP16 and BF16 arithmetic outside the tensor cores. The host has no such instructions: it computes in FP64,
// which is exact because the operands' exponents are close, and rounds once.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/arithmetic/lanes.cuh"

namespace gpusoak::checks::fp16 {
namespace {

template <class F>
GPUSOAK_SHARED inline double widen(Word bits) {
  if constexpr (std::is_same_v<F, Bf16>) return bits_as<float>(bits << 16);
  return __half2float(__half(__half_raw{static_cast<uint16_t>(bits)}));
}

template <class F>
GPUSOAK_SHARED inline Word narrow(double value) {
  if constexpr (std::is_same_v<F, Bf16>) return __nv_bfloat16_raw(__double2bfloat16(value)).x;
  return __half_raw(__double2half(value)).x;
}

/// a * b + c on both halves of a word. Cards without BF16 take the host's way.
template <class F>
GPUSOAK_SHARED inline Word packed_fma(Word a, Word b, Word c) {
  Word result = 0;
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<F, Fp16>) {
    asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  } else if constexpr (__CUDA_ARCH__ >= 800) {
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
  } else
#endif
  {
    for (int shift = 0; shift < 32; shift += 16) {
      result |= narrow<F>(fma(widen<F>(a >> shift), widen<F>(b >> shift), widen<F>(c >> shift))) << shift;
    }
  }
  return result;
}

struct Lane {
  static constexpr uint32_t kWords = 2;

  template <class F, class Tap>
  GPUSOAK_SHARED static void round(Operands& operands, Tap& tap, Word& digest) {
    constexpr Word kSigns = 0x80008000;
    constexpr Word kOnes = (F::kBias << F::kMantissaBits) * 0x10001U;
    const auto low = operands.triple<F>();
    const auto high = operands.triple<F>();
    const Word a = high.a << 16 | low.a;
    const Word factor = high.factor << 16 | low.factor;
    const Word addend = high.addend << 16 | low.addend;
    keep(digest, tap(packed_fma<F>(a, factor, addend)));
    keep(digest, tap(packed_fma<F>(addend ^ kSigns, factor, a)));
    keep(digest, tap(packed_fma<F>(factor, a ^ kSigns, addend)));
    keep(digest, tap(packed_fma<F>(factor, addend, a)));
    // Sums and products. Adding -0 changes nothing, not even the sign of a zero.
    keep(digest, tap(packed_fma<F>(a, kOnes, addend)));
    keep(digest, tap(packed_fma<F>(a, kOnes, addend ^ kSigns)));
    keep(digest, tap(packed_fma<F>(a, addend, kSigns)));
    keep(digest, tap(packed_fma<F>(a, factor, kSigns)));
  }

  template <class Tap>
  GPUSOAK_SHARED static void run(Operands operands, uint32_t /*variant*/, Tap& tap, Word (&out)[kWords]) {
    for (uint32_t i = 0; i < kRounds / 2; ++i) {
      round<Fp16>(operands, tap, out[0]);
      round<Bf16>(operands, tap, out[1]);
    }
  }
};

const Registration registration(lane_check<Lane>({.name = "fp16", .summary = "packed FP16 and BF16 arithmetic"}));

}  // namespace
}  // namespace gpusoak::checks::fp16
