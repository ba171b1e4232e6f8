#pragma once

#include "daemon/worker/capsule_runner.h"

namespace gpusoak {

/// Runs a capsule under each disturbance. A fault is planted in every batch if there is one.
CapsuleSweep sweep_capsule(CapsuleRunner& runner, const SweepOrder& order, uint64_t seed,
                           const std::optional<Fault>& fault);

}  // namespace gpusoak
