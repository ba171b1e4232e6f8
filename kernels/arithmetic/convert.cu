// Conversions among FP64, FP32, FP16, BF16, FP8 and integers, and rounding to whole numbers. Mixed-precision training
// passes every value through these. For the narrow formats, the toolkit's headers give the host its own code.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "kernels/arithmetic/lanes.cuh"

namespace gpusoak::checks::convert {
namespace {

struct Lane {
  static constexpr uint32_t kWords = 4;

  template <class Tap>
  GPUSOAK_SHARED static void between_floats(Operands& operands, Tap& tap, Word (&out)[kWords]) {
    const float single = operands.reals<float>().a;
    // Within and a little beyond the range of the narrower format.
    const auto wide = bits_as<double>(operands.with_exponent<Fp64>(Fp64::kBias + operands.between(-152, 129)));
    const auto small = bits_as<float>(operands.with_exponent<Fp32>(Fp32::kBias + operands.between(-26, 17)));
    keep(out[0], tap(static_cast<double>(single)));
    keep(out[0], tap(static_cast<float>(wide)));
    const auto half = static_cast<uint16_t>(operands.triple<Fp16>().a);
    keep(out[1], tap(__half2float(__half(__half_raw{half}))));
    keep(out[1], tap(Word{__half_raw(__float2half_rn(small)).x}));
    keep(out[1], tap(Word{__nv_bfloat16_raw(__float2bfloat16_rn(single)).x}));
    keep(out[1], tap(Word{__nv_cvt_float_to_fp8(small, __NV_SATFINITE, __NV_E4M3)}));
    keep(out[1], tap(Word{__nv_cvt_float_to_fp8(small, __NV_SATFINITE, __NV_E5M2)}));
  }

  template <class Tap>
  GPUSOAK_SHARED static void with_integers(Operands& operands, Tap& tap, Word (&out)[kWords]) {
    const uint64_t bits = operands.pattern<uint64_t>();
    const int64_t whole = static_cast<int64_t>(bits) >> operands.between(0, 63);
    keep(out[2], tap(static_cast<float>(static_cast<int32_t>(whole))));
    keep(out[2], tap(static_cast<float>(static_cast<Word>(bits))));
    keep(out[2], tap(static_cast<float>(whole)));
    keep(out[2], tap(static_cast<double>(whole)));
    // In range: beyond it, C++ doesn't say what the host gives.
    const auto single = bits_as<float>(operands.with_exponent<Fp32>(Fp32::kBias + operands.between(-2, 30)));
    const auto wide = bits_as<double>(operands.with_exponent<Fp64>(Fp64::kBias + operands.between(-2, 62)));
    keep(out[3], tap(static_cast<int32_t>(single)));
    keep(out[3], tap(static_cast<int64_t>(wide)));
    keep(out[3], tap(rintf(single)));
    keep(out[3], tap(floorf(single)));
    keep(out[3], tap(ceil(wide)));
  }

  template <class Tap>
  GPUSOAK_SHARED static void run(Operands operands, uint32_t /*variant*/, Tap& tap, Word (&out)[kWords]) {
    for (uint32_t i = 0; i < kRounds / 2; ++i) {
      between_floats(operands, tap, out);
      with_integers(operands, tap, out);
    }
  }
};

const Registration registration(lane_check<Lane>({
    .name = "convert",
    .summary = "conversions among FP64, FP32, FP16, BF16, FP8 and integers",
}));

}  // namespace
}  // namespace gpusoak::checks::convert
