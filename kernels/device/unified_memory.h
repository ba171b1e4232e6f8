#pragma once

#include <cstdint>

namespace gpusoak {

/// How much of what CUDA calls free may be tested. A GPU that has no memory of its own, such as a GB10, reports the
/// host's, and the host must keep enough of that to go on working.
constexpr uint64_t testable_bytes(uint64_t free_bytes, bool shares_host_memory) {
  return shares_host_memory ? free_bytes / 2 : free_bytes;
}

}  // namespace gpusoak
