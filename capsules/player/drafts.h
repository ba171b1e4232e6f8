// Makes capsules of a draft. The program's own run can't be stopped between its nodes, so they run again here, one at a
// time, to see what each of them writes.
#pragma once

#include "capsules/player/in_turn.h"

namespace gpusoak {

/// Turns the draft that the stepper has into a step. Throws BadCapsule if no choice of outputs makes it repeatable.
void finish_step(Stepper& stepper, Recording& draft, const Heartbeat& heartbeat);

/// Gives each of these kernel nodes, in rising order, as a single launch.
void take_launches(Stepper& stepper, const Recording& step, std::span<const uint32_t> nodes, const Heartbeat& heartbeat,
                   const std::function<void(Recording&)>& take);

}  // namespace gpusoak
