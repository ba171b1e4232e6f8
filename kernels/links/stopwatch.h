// Times work by the GPU's clock. The work waits behind a gate until the host has queued all of it, so a host that is
// slow or busy doesn't make a link look slow.
#pragma once

#include <functional>
#include <optional>

#include "kernels/core/cuda.h"
#include "kernels/device/device.h"

namespace gpusoak {

/// It belongs to the device that is current when it's made.
class Stopwatch {
 public:
  /// In the host's memory, where both sides can watch it.
  struct Gate {
    uint32_t is_open;
    uint32_t has_given_up;
  };

  /// The gate opens by itself after this long.
  static constexpr std::chrono::milliseconds kPatience{100};

  /// Waits for what `enqueue_work` gives the stream. Nothing if the host took too long to queue it.
  std::optional<Seconds> time(cudaStream_t stream, const std::function<void()>& enqueue_work) const;

 private:
  PinnedArray<Gate> gate_ = pinned_array<Gate>(1);
  Event started_ = make_event();
  Event finished_ = make_event();
};

}  // namespace gpusoak
