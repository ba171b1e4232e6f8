// Steps on a simulated GPU. Copies and fills are real. A kernel reads from where its first pointer points, and each of
// its threads writes one word to where its second does. For the tests, a kernel with "atomics" in its name writes
// something else each time.
#pragma once

#include "capsules/player/player.h"

namespace gpusoak {

/// Throws a DeviceError unless a simulated GPU has recorded it.
std::unique_ptr<Stepper> load_simulated_stepper(const Recording& recording);

}  // namespace gpusoak
