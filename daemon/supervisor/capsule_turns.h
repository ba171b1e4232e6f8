// When a GPU's own worker makes way for a capsule worker.
#pragma once

#include "daemon/supervisor/node.h"

namespace gpusoak {

/// Nothing while the built-in kernels have the turn. `since_capsules` is how long they have had it.
std::optional<CapsuleSoak> capsules_due(const Node& node, const Gpu& gpu, double since_capsules);

}  // namespace gpusoak
