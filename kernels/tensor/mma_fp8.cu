// FP8 (E4M3) on the tensor cores. Some cards keep only 13 or 14 bits of an FP8 sum, so each instruction starts from
// zero. For Hopper, the compiler turns this instruction into FP16 ones; there wgmma_fp8 reaches the FP8 multipliers.
#include "kernels/tensor/mma_instructions.cuh"

namespace gpusoak::checks::mma_fp8 {
namespace {

struct MmaFp8 : Fp32Sums {
  static constexpr TensorFormat kFormat = kTensorE4m3;
  static constexpr TensorPath kPath = TensorPath::mma_from_zero;
  __device__ static void mma([[maybe_unused]] float* c, [[maybe_unused]] const Word (&a)[4],
                             [[maybe_unused]] const Word (&b)[2]) {
#if __CUDA_ARCH__ >= 890 && CUDART_VERSION >= 12040
    float product[4] = {};
    GPUSOAK_MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32", "+f", product, a, b);
    for (int i = 0; i < 4; ++i) c[i] += product[i];
#endif
  }
};

std::string missing(int /*architecture*/) {
  return CUDART_VERSION >= 12040 ? "" : "a build of gpusoak with CUDA 12.4 or newer";
}

const Registration registration(mma_check<MmaFp8>({
    .name = "mma_fp8",
    .summary = "FP8 tiles on the tensor cores",
    .needs = {.least_architecture = 89, .missing = missing},
}));

}  // namespace
}  // namespace gpusoak::checks::mma_fp8
