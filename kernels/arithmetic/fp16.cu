// Packed FP16 and BF16 arithmetic outside the tensor cores.
#include "kernels/arithmetic/row_check.cuh"

namespace gpusoak::checks::fp16 {
namespace {

const Registration registration(row_check<RowCheck::fp16>({.summary = "packed FP16 and BF16 arithmetic"}));

}  // namespace
}  // namespace gpusoak::checks::fp16
