// What a scenario makes of one simulated card. The supervisor only passes it on from the monitor to the workers.
#pragma once

#include "kernels/core/errors.h"

namespace gpusoak {

/// Per second. By default, about those of an H100.
struct SimulatedSpeeds {
  double fp32_operations = 62e12;
  double tensor_operations = 700e12;
  double memory_bytes = 2.8e12;
  double host_bytes = 45e9;
  double peer_bytes = 370e9;
};

struct SimulatedGpu {
  double speed = 1;
  bool peer_access = true;
  std::string peer_error = {};  ///< why its peer access fails to start
  std::string start_error = {};
  bool fabric_down = false;
  int architecture = 90;
  SimulatedSpeeds usual = {};  ///< at a speed of 1

  /// Whether a worker that was started on the other can go on.
  bool runs_like(const SimulatedGpu& other) const { return speed == other.speed && architecture == other.architecture; }

  /// Throws what CUDA would on a card that can't start.
  void start() const {
    if (fabric_down)
      throw DeviceError(std::string("system not yet initialized; ") + kFabricAdvice, DeviceError::Cause::fabric);
    if (!start_error.empty()) throw DeviceError(start_error);
  }
};

}  // namespace gpusoak
