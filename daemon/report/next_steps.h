// What to do about a GPU that didn't pass.
#pragma once

#include "daemon/report/report.h"

namespace gpusoak {

std::vector<NextStep> next_steps(const GpuStatus& gpu, const NodeStatus& node);

}  // namespace gpusoak
