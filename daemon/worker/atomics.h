// Tells the order of a kernel's atomics from a race, by what its plain loads have read in several trials.
//
// If every load has read the same each time, every thread has computed the same, and has given its atomics the same
// operands. Words that differ, and that only atomics write, then differ by their order alone. A load that has read
// other values shows a race, unless an atomic's result can have reached it.
#pragma once

#include "capsules/player/player.h"
#include "daemon/protocol/capsule_messages.h"

namespace gpusoak {

struct AtomicsFinding {
  Atomics atomics = Atomics::unclear;
  std::vector<uint32_t> racing_loads = {};  ///< as offsets into the code
};

/// Each is one trial that has watched the loads.
AtomicsFinding judge_atomics(std::span<const Playback> trials);

}  // namespace gpusoak
