// Conversions among FP64, FP32, TF32, FP16, BF16, FP8 and integers, and rounding to whole numbers. Mixed-precision
// training passes every value through these.
#include "kernels/arithmetic/row_check.cuh"

namespace gpusoak::checks::convert {
namespace {

const Registration registration(
    row_check<RowCheck::convert>({.summary = "conversions among FP64, FP32, FP16, BF16, FP8 and integers"}));

}  // namespace
}  // namespace gpusoak::checks::convert
