// One GPU, for the commands that experiment. They use a monitor and a worker as serve does, and leave the node's state
// alone. SIGINT, SIGTERM, a hang, and a job that wants the GPU end them as inconclusive.
#pragma once

#include "daemon/report/experiment_heading.h"
#include "daemon/supervisor/child.h"
#include "daemon/supervisor/config.h"

namespace gpusoak {

/// The latest that a monitor has said.
class Lookout {
 public:
  /// Returns once there is an inventory.
  explicit Lookout(const Config& config);

  EventLoop& loop() { return loop_; }
  const Inventory& inventory() const { return inventory_; }
  const Census& census() const { return census_; }
  /// Throws a Refusal after a signal, or at the monitor's deadline.
  void wait_for(const std::function<bool()>& has_answered);

 private:
  EventLoop loop_;
  std::unique_ptr<Child> monitor_;
  bool has_inventory_ = false;
  Inventory inventory_;
  Census census_;
};

/// A worker has hung or died, which says nothing against starting another.
class WorkerLost : public Refusal {
 public:
  explicit WorkerLost(const std::string& what) : Refusal(ExitCode::inconclusive, what) {}
};

constexpr MemoryRequest kCapsuleMemory{.share = 0.9};

class Workbench {
 public:
  /// Takes the GPU that --gpus names, else the one with the preferred UUID, else the first. Throws a Refusal if it is
  /// unusable or busy.
  explicit Workbench(const Config& config, const std::string& preferred_uuid = "");

  const GpuIdentity& gpu() const { return gpu_.identity; }
  /// The worker's answer. The GPU is free afterwards, also when this throws a Refusal or a DeviceError.
  /// If a capsule's addresses are taken, it tries again in a new worker.
  Message run(const Order& order, const MemoryRequest& default_memory);
  Message run(const Experiment& experiment) {
    return run(experiment, experiment.capsule ? kCapsuleMemory : MemoryRequest());
  }
  ExperimentHeading heading() const;

 private:
  Assignment assignment(const Order& order, const MemoryRequest& default_memory) const;
  Message carry_out(const Assignment& assignment);
  /// Why the GPU isn't ours to use, when we have this many processes on it.
  std::optional<std::string> rival(uint32_t own) const;
  [[noreturn]] void refuse(const std::string& why) const;

  const Config& config_;
  Lookout lookout_;
  FoundGpu gpu_;
  uint64_t seed_;
};

}  // namespace gpusoak
