// INT8 on the tensor cores, over the format's whole range.
#include "kernels/tensor/mma.cuh"

namespace gpusoak::checks::mma_int8 {
namespace {

struct MmaInt8 {
  using Register = Word;
  using Sum = int32_t;
  static constexpr TensorFormat kFormat = kTensorInt8;
  static constexpr TensorPath kPath = TensorPath::mma;
  __device__ static void mma([[maybe_unused]] int32_t* c, [[maybe_unused]] const Word (&a)[4],
                             [[maybe_unused]] const Word (&b)[2]) {
#if __CUDA_ARCH__ >= 800
    GPUSOAK_MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r", c, a, b);
#endif
  }
};

const Registration registration(mma_check<MmaInt8>({
    .name = "mma_int8",
    .summary = "INT8 tiles on the tensor cores",
    .needs = {.least_architecture = 80},
    .load = {.heat = Heat::high},
}));

}  // namespace
}  // namespace gpusoak::checks::mma_int8
