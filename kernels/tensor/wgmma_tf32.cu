// TF32 through wgmma: FP16's mantissa with FP32's range.
#include "kernels/tensor/wgmma_instructions.cuh"

namespace gpusoak::checks::wgmma_tf32 {
namespace {

const Registration registration(wgmma_check<WgmmaTf32>({
    .name = "wgmma_tf32",
    .summary = "TF32 tiles on Hopper's warp-group tensor instructions",
}));

}  // namespace
}  // namespace gpusoak::checks::wgmma_tf32
