// A launch, as the program has asked the driver for it.
#pragma once

#include <cuda.h>

#include <optional>

#include "capsules/format/capsule.h"

namespace gpusoak {

struct LaunchCall {
  CUfunction function = nullptr;
  std::string symbol = {};
  RecordedLaunch launch = {};
  Bytes parameters = {};
  std::vector<size_t> offsets = {};  ///< of each argument

  /// Every eight bytes that could be an address, also inside structures.
  std::vector<Pointer> possible_pointers() const;
};

/// Nothing unless `call` is one of the driver's ways to launch. `arguments` are the call's, as CUPTI gives them.
std::optional<LaunchCall> read_launch_call(std::string_view call, const void* arguments);

}  // namespace gpusoak
