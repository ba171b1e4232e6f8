// The paths between a warp's lanes: the four shuffles, ballots, match and the sum of a warp.
#include "kernels/arithmetic/row_check.cuh"

namespace gpusoak::checks::shuffle {
namespace {

const Registration registration(row_check<RowCheck::shuffle>({.summary = "warp shuffles, ballot, match and sum"}));

}  // namespace
}  // namespace gpusoak::checks::shuffle
