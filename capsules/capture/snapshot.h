// Reads what a launch can reach from the device, before and after it runs.
#pragma once

#include "capsules/capture/launch_call.h"
#include "capsules/capture/modules.h"
#include "capsules/capture/unwritten.h"

namespace gpusoak {

/// Its text says why a launch can't become a capsule.
class Unrecordable : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Both wait until the device is idle. They throw Unrecordable or DeviceError.
Recording snapshot_before(const LaunchCall& call, Modules& modules, const Unwritten& unwritten, uint64_t most_bytes);
void snapshot_after(Recording& recording);

}  // namespace gpusoak
