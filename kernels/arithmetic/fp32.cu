// FP32 add, multiply, FMA and compare: across every band of exponents, singly and at the units' full speed.
#include "kernels/arithmetic/multiply_add.cuh"

namespace gpusoak::checks::fp32 {
namespace {

const Registration registration(MultiplyAdd<float, 4096>::check<RowCheck::fp32>("FP32 add, multiply, FMA and compare"));

}  // namespace
}  // namespace gpusoak::checks::fp32
