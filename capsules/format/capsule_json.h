// The JSON document in a capsule's file. Reading throws BadCapsule, and checks only its form.
#pragma once

#include <span>

#include "capsules/format/capsule.h"

namespace gpusoak {

std::string capsule_document(const Capsule& capsule);
Capsule capsule_in_document(std::span<const uint8_t> text);
/// Format 1 had a single launch.
Capsule capsule_in_format_1(std::span<const uint8_t> text);

}  // namespace gpusoak
