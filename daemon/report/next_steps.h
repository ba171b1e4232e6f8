// What to do about a GPU that didn't pass.
#pragma once

#include "daemon/report/status.h"

namespace gpusoak {

struct NextStep {
  std::string text = {};
  std::vector<std::string> commands = {};  ///< ready to paste
};

std::vector<NextStep> next_steps(const GpuStatus& gpu, const NodeStatus& node);

}  // namespace gpusoak
