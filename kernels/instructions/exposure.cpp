#include "kernels/instructions/exposure.h"

#include <algorithm>
#include <cmath>

#include "kernels/instructions/operands.h"

namespace gpusoak {

double results_per_sm(const Row& row, uint64_t steps) {
  return static_cast<double>(steps) * kStepResults * kSmLanes * row.share;
}

double fresh_results_per_sm(const Row& row, uint64_t steps) {
  return results_per_sm(row, steps) / (row.is_uniform() ? kWarpLanes : 1);
}

double exposure_seconds(const Row& row, uint64_t steps) {
  return results_per_sm(row, steps) / std::max(row.job_rate, kFloorRate);
}

std::optional<double> laps(const Row& row, const WalkPosition& position) {
  if (row.operands.walk != Walk::every_input) return std::nullopt;
  // The rest of the lap that a clear fell into doesn't complete the next one, which has another order.
  const double lap = std::ldexp(1.0 / kStepResults, static_cast<int>(row.operands.lap_bits));
  return std::max(
      0.0, static_cast<double>(position.step) / lap - std::ceil(static_cast<double>(position.counted_from) / lap));
}

double planned_exposure(const Row& row, uint64_t steps) {
  const double lap_in_an_hour = std::ldexp(kSmLanes, static_cast<int>(row.operands.lap_bits)) / 3600;
  return results_per_sm(row, steps) / std::max({row.job_rate, kFloorRate, lap_in_an_hour});
}

}  // namespace gpusoak
