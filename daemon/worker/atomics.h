// Tells the order of a kernel's atomics from a race, by what its plain accesses have met in several trials.
//
// If every load has read the same each time, every thread has computed the same, and has given its atomics the same
// operands. Words that differ, and that only atomics write, then differ by their order alone. So does what is made from
// such a sum in shared memory, once a barrier has ended it.
//
// A load that has read other values shows a race, unless an atomic's result can have reached it. So does a store that
// overwrites other warps' atomics in some trials and not in others, however the kernel means to order them.
#pragma once

#include "capsules/player/player.h"
#include "daemon/protocol/capsule_messages.h"

namespace gpusoak {

struct AtomicsFinding {
  Atomics atomics = Atomics::unclear;
  std::vector<uint32_t> racing = {};  ///< as offsets into the code
};

/// Each is one trial that has watched the accesses.
AtomicsFinding judge_atomics(std::span<const Playback> trials);

}  // namespace gpusoak
