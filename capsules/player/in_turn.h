// A step's nodes one after another, in an order that the host chooses.
#pragma once

#include "capsules/player/pieces.h"
#include "capsules/player/player.h"

namespace gpusoak {

struct Turns {
  std::vector<uint32_t> order = {};  ///< empty for the program's own
  /// What memory holds that nothing has written, and that the program allocates on the way. The digests ignore it.
  std::optional<uint8_t> unwritten = {};
  std::span<const uint64_t> expected = {};  ///< with these, it ends at the first node that differs
};

struct Pass {
  std::vector<uint64_t> digests = {};
  std::optional<uint32_t> wrong_node = {};
};

/// From the memory as it is.
Pass play_in_turn(Stepper& stepper, const Recording& step, const StepPieces& pieces, const Turns& turns = {});

}  // namespace gpusoak
