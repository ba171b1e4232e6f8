// FP16 on the tensor cores, with FP32 sums. Unlike library GEMM, each tile has an SM to blame.
#include "kernels/tensor/mma_instructions.cuh"

namespace gpusoak::checks::mma_fp16 {
namespace {

const Registration registration(mma_check<MmaFp16>({
    .name = "mma_fp16",
    .summary = "FP16 tiles on the tensor cores",
    .needs = {.least_architecture = 75},
    .load = {.heat = Heat::high},
}));

}  // namespace
}  // namespace gpusoak::checks::mma_fp16
