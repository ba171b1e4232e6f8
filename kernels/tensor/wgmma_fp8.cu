// Both FP8 formats through wgmma. On Hopper nothing else of gpusoak's own reaches the FP8 multipliers.
#include "kernels/tensor/wgmma_instructions.cuh"

namespace gpusoak::checks::wgmma_fp8 {
namespace {

const Registration registration(wgmma_check<WgmmaE4m3, WgmmaE5m2>(
    {
        .name = "wgmma_fp8",
        .summary = "FP8 tiles on Hopper's warp-group tensor instructions",
    },
    "_e5m2"));

}  // namespace
}  // namespace gpusoak::checks::wgmma_fp8
