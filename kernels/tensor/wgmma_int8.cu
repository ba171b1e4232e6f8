// INT8 through wgmma, over the format's whole range.
#include "kernels/tensor/wgmma_instructions.cuh"

namespace gpusoak::checks::wgmma_int8 {
namespace {

const Registration registration(wgmma_check<WgmmaInt8>({
    .name = "wgmma_int8",
    .summary = "INT8 tiles on Hopper's warp-group tensor instructions",
}));

}  // namespace
}  // namespace gpusoak::checks::wgmma_int8
