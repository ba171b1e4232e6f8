// Minimum and maximum in FP32, packed FP16 and BF16, and integers. Softmax, pooling, clipping and top-k all rest
// on them. FP64 has no such instruction: it takes a comparison and selections, which other checks have.
#include "kernels/arithmetic/row_check.cuh"

namespace gpusoak::checks::min_max {
namespace {

const Registration registration(
    row_check<RowCheck::min_max>({.summary = "minimum and maximum in FP32, FP16, BF16 and integers"}));

}  // namespace
}  // namespace gpusoak::checks::min_max
