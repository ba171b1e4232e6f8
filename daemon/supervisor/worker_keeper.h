// Runs one GPU's own workers, one after another, and tells the check book what becomes of them.
#pragma once

#include "daemon/supervisor/backoff.h"
#include "daemon/supervisor/check_book.h"
#include "daemon/supervisor/worker_process.h"

namespace gpusoak {

class WorkerKeeper {
 public:
  /// `changed` is called after each message.
  WorkerKeeper(Spawner spawn, CheckBook& checks, const Gpu& gpu, std::function<void()> changed)
      : spawn_(std::move(spawn)), checks_(checks), gpu_(gpu), changed_(std::move(changed)) {}

  /// `seconds` leaves out time in which the supervisor was stalled.
  void advance(double seconds);
  /// Whether the last worker is gone, and its back-off is over.
  bool may_start() const { return !worker_ && backoff_.is_over(); }
  void start(Assignment assignment);
  void send(const Message& message);
  void stop();
  /// The same, and what it has found but not yet delivered is dropped.
  void discard();

  /// Also one that has just ended, until the next advance().
  bool has_process() const { return worker_ != nullptr; }
  bool has_worker() { return worker_ && !worker_->ended(); }
  bool is_working() const { return is_alive() && worker_->is_ready(); }
  bool is_stalled() const { return is_working() && worker_->is_stalled(); }
  bool has_started() const { return started_ > 0; }
  bool has_given_up() const { return false_starts_ >= kMostFalseStarts; }
  bool runs_capsules() const { return runs_capsules_; }
  bool accepts_questions() const { return is_alive() && (runs_capsules_ || !gpu_.worker.ready.one_shot); }
  /// For how long the built-in kernels have run since the capsules did.
  double since_capsules() const { return since_capsules_; }

 private:
  bool is_alive() const { return worker_ && !worker_->is_stopping(); }
  void watch_end(const WorkerProcess& worker, int status);
  void take(const Message& message);
  void watch(WorkerProcess& worker, double seconds);
  void replace(Restart why);

  Spawner spawn_;
  CheckBook& checks_;
  const Gpu& gpu_;
  std::function<void()> changed_;

  std::unique_ptr<WorkerProcess> worker_;
  SimulatedGpu simulated_;  ///< as the worker was given it
  bool resting_ = false;
  bool runs_capsules_ = false;  ///< the latest worker does
  double since_capsules_ = 0;
  uint64_t started_ = 0;
  uint32_t false_starts_ = 0;  ///< workers in a row that failed before their first trial
  Backoff backoff_;
};

}  // namespace gpusoak
