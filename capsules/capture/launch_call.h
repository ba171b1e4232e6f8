// A launch, as the program has asked the driver for it.
#pragma once

#include <optional>

#include "capsules/capture/driver_call.h"
#include "capsules/format/capsule.h"

namespace gpusoak {

struct LaunchCall {
  CUfunction function = nullptr;
  std::string symbol = {};
  RecordedLaunch launch = {};
  Bytes parameters = {};
  std::vector<size_t> offsets = {};  ///< of each argument

  CUstream stream = nullptr;  ///< unless it is a graph's node

  /// The symbol as its source spells it.
  std::string title() const;
  /// Every eight bytes that could be an address, also inside structures.
  std::vector<Pointer> possible_pointers() const;
};

bool is_launch_call(const DriverCall& call);
/// Of such a call.
LaunchCall read_launch_call(const DriverCall& call);
LaunchCall read_kernel_node(CUgraphNode node);

}  // namespace gpusoak
