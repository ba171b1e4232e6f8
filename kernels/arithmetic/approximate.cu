// The special function unit. No standard fixes the bits of its results, so SMs vote on those, and the host only bounds
// the error. The bounds are at least four times as wide as those in the PTX manual.
#include "kernels/arithmetic/row_check.cuh"

namespace gpusoak::checks::approximate {
namespace {

const Registration registration(
    row_check<RowCheck::approximate>({.summary = "ex2, lg2, rcp, rsqrt, sqrt, sin, cos and tanh; SMs vote"}));

}  // namespace
}  // namespace gpusoak::checks::approximate
