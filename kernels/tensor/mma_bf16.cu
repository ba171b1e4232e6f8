// BF16 on the tensor cores, with FP32 sums: the format that most training runs in.
#include "kernels/tensor/mma_instructions.cuh"

namespace gpusoak::checks::mma_bf16 {
namespace {

const Registration registration(mma_check<MmaBf16>({
    .name = "mma_bf16",
    .summary = "BF16 tiles on the tensor cores",
    .needs = {.least_architecture = 80},
    .load = {.heat = Heat::high},
}));

}  // namespace
}  // namespace gpusoak::checks::mma_bf16
