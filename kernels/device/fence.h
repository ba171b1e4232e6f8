// Keeps any kernel off chosen SMs without touching its code. A block that holds all of an SM's shared memory waits
// there, and since Ampere every other block needs a kilobyte of that.
#pragma once

#include <functional>

#include "kernels/core/cuda.h"
#include "kernels/device/device.h"

namespace gpusoak {

/// In the host's memory, where both sides can watch it.
struct FenceSignals {
  uint32_t is_up;
  uint32_t is_released;
  uint32_t has_given_up;
};

class Fence {
 public:
  explicit Fence(const Card& card);

  /// As OpenGpu::confine.
  bool hold(const Placement& closed, double most_seconds, const std::function<void()>& use);

 private:
  const Card& card_;
  /// Streams of one priority may share a queue in the hardware, where the work would wait behind the fence.
  Stream stream_ = make_urgent_stream();
  DeviceArray<uint32_t> arrived_ = device_array<uint32_t>(1);
  PinnedArray<FenceSignals> signals_ = pinned_array<FenceSignals>(1);
};

}  // namespace gpusoak
