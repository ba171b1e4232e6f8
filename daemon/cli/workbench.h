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

/// A worker has hung or died, or a capsule has crashed in it. That says nothing against starting another.
class WorkerLost : public Refusal {
 public:
  explicit WorkerLost(const std::string& what) : Refusal(ExitCode::inconclusive, what) {}
};

struct CapsuleNotRun : Refusal {
  explicit CapsuleNotRun(const CapsuleSkipped& skipped)
      : Refusal(ExitCode::inconclusive, skipped.subject.kernel() + " can't run: " + skipped.text), why(skipped.text) {}
  std::string why;
};

class Workbench {
 public:
  /// Takes the GPU that --gpus names, else the one with the preferred UUID, else the first. Throws a Refusal if it is
  /// unusable or busy.
  explicit Workbench(const Config& config, const std::string& preferred_uuid = "");

  const GpuIdentity& gpu() const { return gpu_.identity; }
  /// The worker's answer. The GPU is free afterwards, also when this throws a Refusal or a DeviceError.
  /// If a capsule's addresses are taken, it tries again in a new worker.
  template <class Answer>
  Answer run(const Order& order, const MemoryRequest& memory_for_checks = {}) {
    return std::get<Answer>(answer_to(order, memory_for_checks));
  }
  ExperimentHeading heading() const;

 private:
  Message answer_to(const Order& order, const MemoryRequest& memory_for_checks);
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
