// The models that a simulated GPU can play, as the driver would describe a healthy one.
#pragma once

#include "daemon/ledger/records.h"
#include "kernels/device/simulated_gpu.h"

namespace gpusoak {

struct Profile {
  std::string model = {};
  int architecture = 0;
  std::map<Reading, double> readings = {};
  SimulatedSpeeds speeds = {};
};

/// With no name, it is an H100 SXM that calls itself a simulated GPU. Throws UsageError for an unknown one.
Profile profile_named(const std::string& name);

}  // namespace gpusoak
