// PyTorch cuts its tensors out of large allocations, so the driver never hears of them. Its allocator tells a function
// of its profiler of each one, whether that profiler runs or not. Those calls are led through here.
#pragma once

#include "capsules/capture/asked_node.h"

namespace gpusoak {

/// Does nothing in a program without PyTorch, or if it is being watched already.
void watch_torch_allocator(void (*listener)(const MemoryEvent&));

}  // namespace gpusoak
