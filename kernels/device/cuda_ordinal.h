#pragma once

#include <string>

namespace gpusoak {

/// CUDA's number for the card with this UUID, or without one, for the first. Throws a DeviceError.
int cuda_ordinal(const std::string& uuid);

}  // namespace gpusoak
