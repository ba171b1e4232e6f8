// What an operator can do about a GPU or a node that didn't pass.
#pragma once

#include "daemon/report/report.h"

namespace gpusoak {

std::vector<NextStep> next_steps(const GpuStatus& gpu, const NodeStatus& node);
/// For a problem that no one card has.
std::vector<NextStep> next_steps(const NodeStatus& node);

}  // namespace gpusoak
