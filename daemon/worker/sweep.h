// A kernel's failure rate over launch shapes, and what the counts say that it depends on.
#pragma once

#include "daemon/worker/check_engine.h"

namespace gpusoak {

/// No stress blocks and no shuffled threads: only grid, block size, occupancy and variant change.
Sweep sweep_kernel(CheckEngine& engine, const SweepOrder& order, bool allow_faults);

/// From the counts alone.
std::vector<Dependence> needs_of(std::span<const Cell> cells);
std::optional<Cell> smallest_failing(std::span<const Cell> cells);
/// For each block size that failed, in rising order, its failing launch with the largest grid and occupancy.
std::vector<Job> largest_failing(std::span<const Cell> cells);

}  // namespace gpusoak
