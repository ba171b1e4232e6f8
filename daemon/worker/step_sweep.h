// The rows of a sweep that only a step has. They run its nodes one at a time, so no timing is left to chance.
#pragma once

#include "daemon/worker/capsule_runner.h"

namespace gpusoak {

/// Poisons the memory that nothing has written, and lets each stream fall behind the others.
void sweep_in_turn(CapsuleRunner& runner, CapsuleSweep& sweep);

}  // namespace gpusoak
