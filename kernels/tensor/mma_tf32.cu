// TF32 on the tensor cores. Cards that pass in BF16 have been seen to fail here.
#include "kernels/tensor/mma_instructions.cuh"

namespace gpusoak::checks::mma_tf32 {
namespace {

const Registration registration(mma_check<MmaTf32>({
    .name = "mma_tf32",
    .summary = "TF32 tiles on the tensor cores",
    .needs = {.least_architecture = 80},
    .load = {.heat = Heat::high},
}));

}  // namespace
}  // namespace gpusoak::checks::mma_tf32
