// FP64 add, multiply, FMA and compare. Its chains are shorter than FP32's, since many cards run FP64 at 1/64 speed.
#include "kernels/arithmetic/multiply_add.cuh"

namespace gpusoak::checks::fp64 {
namespace {

const Registration registration(
    MultiplyAdd<double, 3072>::check<RowCheck::fp64>("FP64 add, multiply, FMA and compare"));

}  // namespace
}  // namespace gpusoak::checks::fp64
