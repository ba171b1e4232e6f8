// A report on some of a node's GPUs.
#pragma once

#include <functional>

#include "daemon/report/report.h"

namespace gpusoak {

/// Leaves these GPUs, their links, and the verdict over them. At least one has to stay.
void narrow(Report& report, const std::function<bool(const GpuReport&)>& stays);

}  // namespace gpusoak
