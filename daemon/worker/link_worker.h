#pragma once

#include "daemon/protocol/messages.h"

namespace gpusoak {

/// A fault in every trial of a card's crossing to itself, and how many of them came to light.
Score plant_on(Links& links, uint32_t card, LinkCheck check, FaultKind kind, uint64_t seed);

}  // namespace gpusoak
