// FP16 through wgmma, whose longer mantissas use more of each multiplier than BF16 does.
#include "kernels/tensor/wgmma_instructions.cuh"

namespace gpusoak::checks::wgmma_fp16 {
namespace {

const Registration registration(wgmma_check<WgmmaFp16>({
    .name = "wgmma_fp16",
    .summary = "FP16 tiles on Hopper's warp-group tensor instructions",
}));

}  // namespace
}  // namespace gpusoak::checks::wgmma_fp16
