#pragma once

#include "capsules/format/capsule.h"

namespace gpusoak {

/// Throws BadCapsule unless every number in it is within its limits, and names something that the capsule has.
void validate(const Capsule& capsule);

}  // namespace gpusoak
