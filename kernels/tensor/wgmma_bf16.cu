// BF16 through wgmma: the instruction that Hopper spends most of a training run in.
#include "kernels/tensor/wgmma_instructions.cuh"

namespace gpusoak::checks::wgmma_bf16 {
namespace {

const Registration registration(wgmma_check<WgmmaBf16>({
    .name = "wgmma_bf16",
    .summary = "BF16 tiles on Hopper's warp-group tensor instructions",
}));

}  // namespace
}  // namespace gpusoak::checks::wgmma_bf16
