// How hard an instruction has been tried, in seconds of the reference training job.
#pragma once

#include <map>
#include <string>

#include "kernels/instructions/row.h"

namespace gpusoak {

/// An instruction that the job uses less often than this counts as if it ran at this rate, per SM and second.
constexpr double kFloorRate = 1e8;

/// How far a card has walked one instruction. The position is also the count, so no step can be counted twice.
struct WalkPosition {
  uint64_t step = 0;          ///< the next one
  uint64_t counted_from = 0;  ///< the step at the last clear

  uint64_t counted_steps() const { return step - counted_from; }
};

/// By the instruction's name.
using WalkPositions = std::map<std::string, WalkPosition>;

/// A warp's instruction counts 32 times, as in the job's rate.
double results_per_sm(const Row& row, uint64_t steps);
/// The same, but the uniform datapath has one result for a whole warp.
double fresh_results_per_sm(const Row& row, uint64_t steps);
double exposure_seconds(const Row& row, uint64_t steps);
/// How often each lane has had every input since the last clear. Nothing for an instruction whose inputs are too many.
std::optional<double> laps(const Row& row, const WalkPosition& position);

/// The exposure by which the walk takes turns. It is somewhat less for an instruction with 32 bits of input, so that an
/// hour of exposure includes a lap.
double planned_exposure(const Row& row, uint64_t steps);

}  // namespace gpusoak
