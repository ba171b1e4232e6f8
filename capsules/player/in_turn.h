// A step's nodes one after another, in an order that the host chooses.
#pragma once

#include "capsules/player/pieces.h"
#include "capsules/player/player.h"

namespace gpusoak {

/// Called before each use of the GPU, which may take a while.
using Heartbeat = std::function<void()>;

struct Turns {
  std::vector<uint32_t> order = {};         ///< empty for the program's own
  std::span<const uint64_t> expected = {};  ///< with these, it ends at the first node that differs
};

struct Pass {
  std::vector<uint64_t> digests = {};
  std::optional<uint32_t> wrong_node = {};
};

/// From the memory as it is.
Pass play_in_turn(Stepper& stepper, const Recording& step, const StepPieces& pieces, const Turns& turns = {});

/// Plays the step twice, with zeros and with poison in the memory that nothing has written, and returns the first node
/// after which anything else differs. That may be outside its outputs, where it has added the zeros to no effect.
std::optional<uint32_t> first_to_use_unwritten(Stepper& stepper, const Recording& step, const Heartbeat& heartbeat);

}  // namespace gpusoak
