// Has a worker make capsules of drafts, and single launches of a step's nodes.
#pragma once

#include "daemon/cli/workbench.h"

namespace gpusoak {

/// Of all drafts in the folder, on the GPU that recorded each if this node has it. A draft stays if there is no idle
/// GPU for it.
std::vector<CaptureEvent> finish_drafts(const Config& config, const std::filesystem::path& folder);

/// The step's nodes that vary, one for each kernel and shape.
std::vector<CaptureEvent> take_varying_nodes(Workbench& bench, const CapsuleInfo& step,
                                             const std::filesystem::path& folder);

}  // namespace gpusoak
