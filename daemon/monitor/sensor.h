// Where the monitor learns which GPUs there are and how they are doing.
#pragma once

#include "daemon/monitor/process_identity.h"
#include "daemon/protocol/messages.h"

namespace gpusoak {

/// All that use one GPU: for compute, for graphics, or as clients of MPS.
struct Processes {
  std::vector<Process> all = {};
  std::string error = {};  ///< why the list is unknown
  bool lists_mps_clients = true;
};

class Sensor : public Interface {
 public:
  virtual Inventory inventory() = 0;
  /// Of the GPUs in the last inventory. Readings that are slow to get and to change are renewed only if `thorough`.
  virtual Survey survey(bool thorough) = 0;
  /// By UUID.
  virtual std::map<std::string, Processes> processes() = 0;
};

std::unique_ptr<Sensor> make_nvml_sensor();
std::unique_ptr<Sensor> make_simulated_sensor(const Watch& watch);

inline Obstacle hidden_by_environment() { return {Cause::hidden, "CUDA_VISIBLE_DEVICES hides it"}; }

/// The body of `gpusoak monitor`.
[[noreturn]] void run_monitor();

}  // namespace gpusoak
