#include "daemon/worker/capsule_engine.h"

#include "capsules/format/capsule_file.h"
#include "daemon/worker/capsule_differences.h"
#include "daemon/worker/capsule_sweep.h"

namespace gpusoak {
namespace {

/// Qualifying has shown that none of this changes the result.
Conditions conditions_for(const Launch& launch) {
  return {.blocks_per_sm = launch.blocks_per_sm,
          .stress = launch.stress,
          .other_sms = true,
          .poison_shared = true,
          .poison_unwritten = true};
}

}  // namespace

CapsuleEngine::CapsuleEngine(const Assignment& assignment, std::span<const CapsuleTask> tasks, Listener listener,
                             const std::optional<std::string>& sanitizer)
    : player_(assignment.simulated ? open_simulated_player(assignment.memory, *assignment.simulated)
                                   : open_cuda_player(assignment.uuid, assignment.memory, sanitizer)),
      assignment_(assignment),
      listener_(std::move(listener)),
      salts_(assignment.plan_seed, 1) {
  std::vector<Buffer> buffers;
  for (const CapsuleTask& task : tasks) {
    files_[task.subject] = task.file;
    try {
      std::ranges::move(read_capsule(task.file).buffers, std::back_inserter(buffers));
    } catch (const BadCapsule&) {
      continue;  // its turn reports it
    }
  }
  player_->reserve(buffers);
}

void CapsuleEngine::read_ahead(const SubjectName& subject) {
  if (!being_read_.contains(subject) && !has_at_hand(subject))
    being_read_[subject] = std::async(std::launch::async, read_recording, files_.at(subject));
}

bool CapsuleEngine::is_reading() const {
  return std::ranges::any_of(being_read_, [](const auto& each) {
    return each.second.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
  });
}

CapsuleRunner& CapsuleEngine::open(const SubjectName& subject) {
  if (has_at_hand(subject)) return *runner_;
  if (!files_.contains(subject)) throw UnsupportedJob("this worker doesn't have " + subject.kernel());
  runner_.reset();
  latest_ = subject;
  read_ahead(subject);
  Recording recording = being_read_.extract(subject).mapped().get();
  // What has qualified is one content, and not whatever its file holds by now.
  if (SubjectName::of_capsule(recording.capsule.name(), subject.is_check()) != subject)
    throw BadCapsule(files_.at(subject) + " has been replaced by another capsule");
  return runner_.emplace(*player_, subject, std::move(recording), listener_);
}

CapsuleRunner& CapsuleEngine::load(const SubjectName& subject) {
  CapsuleRunner& runner = open(subject);
  if (runner.is_loaded()) return runner;
  runner.load();
  if (subject.is_check()) test_comparison(runner);
  return runner;
}

void CapsuleEngine::attempt(const std::function<void()>& use) {
  try {
    use();
  } catch (const UnsuitedCapsule& error) {
    set_aside(CapsuleSkipped::unsuited, error);
  } catch (const AddressTaken& error) {
    set_aside(CapsuleSkipped::address_taken, error);
  } catch (const BadCapsule& error) {
    set_aside(CapsuleSkipped::unusable, error);
  } catch (const DeviceError& error) {
    if (error.cause() != DeviceError::Cause::other && error.cause() != DeviceError::Cause::unknown) throw;
    is_context_in_doubt_ = true;
    set_aside(CapsuleSkipped::unusable, error);
  }
}

void CapsuleEngine::set_aside(CapsuleSkipped::Kind kind, const std::exception& error) {
  listener_(CapsuleSkipped{latest_, kind, error.what()});
  runner_.reset();
  files_.erase(latest_);
}

void CapsuleEngine::test_comparison(CapsuleRunner& runner) {
  const Playback playback =
      runner.run({.blocks_per_sm = runner.most_blocks_per_sm(), .fault = Fault{FaultKind::bitflip}},
                 {std::chrono::milliseconds(5), 1}, salts_.wide());
  listener_(Idle{});
  if (playback.planted == 0) throw BadCapsule("it changes no whole word, so its comparison can't be tested");
  if (!confirm_mismatch(runner.recording(), playback))
    throw DeviceError("the comparison missed an error planted in a capsule", DeviceError::Cause::comparison);
}

Conditions CapsuleEngine::conditions_of(const TrialRecord& trial, const Budget& budget, const Placement& closed) {
  Conditions conditions = conditions_for(trial.launch);
  const double seconds = load(trial.subject()).longest_seconds(budget);
  conditions.fault = aimed_at_any_result(fault_for(trial.subject(), assignment_, seconds), player_->card(), closed);
  return conditions;
}

Result CapsuleEngine::test(const TrialRecord& trial, const Request& request) {
  CapsuleRunner& runner = load(trial.subject());
  Conditions conditions = conditions_of(trial, request.budget, {});
  if (request.fault) conditions.fault = request.fault;
  const Playback playback = runner.run(conditions, request.budget, salts_.wide());
  Result result{.trial = runner.record_of(conditions),
                .tally = playback.tally(),
                .planted = playback.planted,
                .device_seconds = playback.device_seconds,
                .covers = true};
  result.trial.seed = trial.seed;
  if (result.tally.failures == 0 || trial.subject().is_reproducer()) return result;
  listener_(Flagged{result.trial});
  result.mismatch = confirm_mismatch(runner.recording(), playback);
  result.evidence = {.failures = result.tally.failures, .search = SmSearch{result.trial, player_->card().sm_count}};
  if (result.mismatch) return result;
  listener_(
      Dismissal{Resolution::unresolved, "in " + trial.kernel + ", the GPU flagged a result that the host finds right"});
  // The device's copy of the recording may be what was wrong.
  runner.load();
  return {result.trial};
}

Probe CapsuleEngine::probe(const TrialRecord& trial, const Placement& closed) {
  CapsuleRunner& runner = load(trial.subject());
  const Budget usual = runner.usual_batch();
  const auto run = [this, &runner, conditions = conditions_of(trial, usual, closed)](const Budget& budget) {
    const Playback playback = runner.loaded().run(conditions, budget, salts_.wide());
    return Result{.tally = playback.tally(), .device_seconds = playback.device_seconds};
  };
  return {run, usual, runner.longest_seconds(usual), !runner.recording().capsule.has_cooperative_launch()};
}

Message CapsuleEngine::sweep(const SweepOrder& order) {
  return sweep_capsule(open(order.subject), order, assignment_.plan_seed,
                       aimed_at_any_result(fault_for(order.subject, assignment_), player_->card()));
}

std::vector<TrialRecord> CapsuleEngine::typical_trials(const SubjectName& check) {
  return {record_of(check, {.blocks_per_sm = load(check).most_blocks_per_sm()})};
}

}  // namespace gpusoak
