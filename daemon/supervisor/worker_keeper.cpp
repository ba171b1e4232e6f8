#include "daemon/supervisor/worker_keeper.h"

#include <sys/wait.h>

#include <csignal>

namespace gpusoak {
namespace {

constexpr double kHealthyAge = 60;

/// Whether a process died of something that it did, and not because someone ended it.
bool has_faulted(int wait_status) {
  const std::set<int> faults{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
  return WIFSIGNALED(wait_status) && faults.contains(WTERMSIG(wait_status));
}

}  // namespace

void WorkerKeeper::advance(double seconds) {
  if (worker_) watch(*worker_, seconds);
  if (!worker_) backoff_.wait(seconds);
  if (!simulated_.runs_like(gpu_.found.simulated.value_or(SimulatedGpu()))) stop();
  if (!is_working()) return;
  if (!runs_capsules_) since_capsules_ += seconds;
  if (resting_ != gpu_.watch.cooling) worker_->send(Rest{gpu_.watch.cooling});
  resting_ = gpu_.watch.cooling;
}

void WorkerKeeper::start(Assignment assignment) {
  // Workers that each live briefly would otherwise all run the same launches.
  assignment.plan_seed += started_++;
  simulated_ = assignment.simulated.value_or(SimulatedGpu());
  runs_capsules_ = std::holds_alternative<CapsuleSoak>(assignment.order);
  resting_ = false;
  try {
    worker_ = std::make_unique<WorkerProcess>(spawn_, assignment, [this](const Message& message) {
      take(message);
      changed_();
    });
  } catch (const std::system_error& error) {
    ++false_starts_;
    replace(checks_.worker_failed(gpu_, {error.what()}, std::nullopt));
  }
}

void WorkerKeeper::stop() {
  if (!is_alive()) return;
  if (const auto batch = worker_->batch(); batch && worker_->is_overdue()) checks_.worker_hung(gpu_, *batch, true);
  worker_->stop();
}

void WorkerKeeper::discard() {
  if (worker_) worker_->discard();
}

void WorkerKeeper::replace(Restart why) {
  if (worker_) worker_->stop();
  checks_.count_restart(gpu_, why);
  // A capsule that has failed is switched off, so nothing speaks against going on at once.
  if (!runs_capsules_ || why != Restart::reproducer) backoff_.failed();
}

void WorkerKeeper::send(const Message& message) {
  if (is_alive()) worker_->send(message);
}

void WorkerKeeper::watch_end(const WorkerProcess& worker, int status) {
  // The driver reads a capsule's code inside the worker.
  if (const auto batch = worker.batch(); batch && runs_capsules_ && has_faulted(status))
    return replace(checks_.capsule_failed(gpu_, *batch, "crashed its worker, which " + ending_text(status)));
  checks_.hear(gpu_, Note{Note::warning, fmt::format("its worker {}; starting another", ending_text(status))});
  if (!worker.is_ready()) ++false_starts_;
  if (!worker.is_ready() && false_starts_ > 1)
    checks_.worker_unusable(gpu_, fmt::format("its worker {} while starting", ending_text(status)));
  replace(Restart::killed);
}

void WorkerKeeper::watch(WorkerProcess& worker, double seconds) {
  if (const std::optional<int> status = worker.ended()) {
    if (!worker.is_stopping()) watch_end(worker, *status);
    checks_.worker_ended(gpu_);
    return worker_.reset();
  }

  if (is_working() && worker.age() > kHealthyAge) backoff_.reset();
  switch (worker.advance(seconds)) {
    case WorkerProcess::Trouble::hung:
      return replace(checks_.worker_hung(gpu_, worker.batch().value_or(TrialRecord()), false));
    case WorkerProcess::Trouble::unresponsive:
      if (!worker.is_suspended()) checks_.worker_stuck(gpu_, "its worker stopped answering");
      return replace(Restart::unresponsive);
    case WorkerProcess::Trouble::stuck:
      return checks_.worker_stuck(gpu_, "its last worker is stuck in the driver and can't be ended");
    case WorkerProcess::Trouble::none:
      return;
  }
}

void WorkerKeeper::take(const Message& message) {
  if (const auto* fatal = std::get_if<Fatal>(&message)) {
    const Restart why = checks_.worker_failed(gpu_, *fatal, worker_->batch());
    if (why == Restart::error) ++false_starts_;
    return replace(why);
  }
  if (runs_capsules_) {
    checks_.hear_of_capsules(gpu_, message);
  } else {
    checks_.hear(gpu_, message);
  }
  if (std::holds_alternative<CapsulesDone>(message)) {
    since_capsules_ = 0;
    return stop();
  }
  if (!std::holds_alternative<Result>(message)) return;
  false_starts_ = 0;
  if (gpu_.worker.ready.one_shot) replace(Restart::reproducer);
}

}  // namespace gpusoak
