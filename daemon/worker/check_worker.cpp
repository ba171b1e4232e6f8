// While one batch runs, a second thread prepares the next, and until that is ready the current one
// is repeated, so the GPU never waits for a golden.
#include <fmt/core.h>

#include <future>

#include "daemon/worker/auditor.h"
#include "daemon/worker/check_engine.h"
#include "daemon/worker/examiner.h"
#include "daemon/worker/process_setup.h"
#include "daemon/worker/result.h"
#include "daemon/worker/roster.h"
#include "daemon/worker/walk.h"
#include "daemon/worker/worker.h"
#include "kernels/plan/launch_space.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kStepsPerSelfTest = 256;
constexpr Budget kFiller{20ms};
constexpr Budget kRerun{100ms};
constexpr int kRerunBatches = 3;
constexpr size_t kMostInvestigated = 3;
/// Checks that have failed get this share of each turn's time on top. More would starve the checks that haven't yet.
constexpr double kRerunShare = 0.1;
constexpr auto kWalkTurn = 200ms;

class CheckWorker {
 public:
  CheckWorker(Parent& parent, const Assignment& assignment, const Soak& order)
      : parent_(parent),
        assignment_(assignment),
        engine_(assignment, order, mix(assignment.plan_seed) ^ std::hash<std::string>()(assignment.uuid),
                [this](const Message& message) { tell(message); }),
        roster_(make_roster(tester_.device().card(), order.subjects)),
        walk_(engine_.walk_tester(), Itinerary(roster_.rows, order.walked), tester_.listener()) {}

  void run(const Soak& order, bool has_near_memory) {
    roster_.ready.has_near_memory = has_near_memory;
    roster_.ready.one_shot = assignment_.allow_faults && !roster_.faulting.empty();
    parent_.send(roster_.ready);
    if (roster_.ready.one_shot) return run_faulting(roster_.faulting.front());
    if (roster_.subjects.empty()) throw DeviceError("none of the selected kernels can run on this GPU");
    soak(order);
  }

 private:
  struct Turn {
    Step step;
    Prepared prepared;
  };

  /// Runs a reproducer that is expected to take the context down with it.
  void run_faulting(const Subject& subject) {
    Prepared prepared = tester_.prepare(fit(tester_.device(), *subject.kernel, *subject.form, {}));
    run_batch(prepared, {1s, 1}, "faulting", false);
  }

  [[noreturn]] void soak(const Soak& order) {
    engine_.goldens().keep_rolling();
    if (walk_.has_rows()) examiner_.paced([&] { walk_.touch_each(phase_name(Phase::cover)); });
    Planner planner(tester_.device(), roster_.subjects, assignment_.plan_seed,
                    std::optional<Seconds>(order.burn_in_seconds), order.resumption);
    TimeSpent spent;
    const auto prepare_next = [&](std::optional<Turn> finished) {
      return std::async(std::launch::async, [&, spent, finished = std::move(finished)]() mutable {
        finished.reset();  // destroying graphs takes a while too
        return next_turn(planner, spent);
      });
    };
    Turn turn = next_turn(planner, spent);
    std::future<Turn> next = prepare_next(std::nullopt);
    for (uint32_t steps = 0;; ++steps) {
      const auto start = Clock::now();
      if (steps % kStepsPerSelfTest == 0) self_tests_due_ = {Data::cached, Data::fresh};
      position_ = turn.step.position;
      take_turn(turn);
      while (next.wait_for(0s) != std::future_status::ready) {
        run_step(turn, {std::min(kFiller.time, turn.step.budget.time)}, false);
      }
      const auto end = Clock::now();
      spent.add(turn.step.phase, end - start);
      if (planner.owes_walk(turn.step, spent)) {
        examiner_.paced([&] { walk_.walk(kWalkTurn, phase_name(Phase::walk)); });
        spent.add(Phase::walk, Clock::now() - end);
      }
      next = prepare_next(std::exchange(turn, next.get()));
    }
  }

  static const char* phase_name(Phase phase) { return kPhaseNames[static_cast<int>(phase)]; }

  void tell(const Message& message) {
    const auto* const running = std::get_if<Running>(&message);
    if (running == nullptr) return parent_.send(message);
    parent_.send(Running{running->trial, running->phase, running->expected_seconds, position_});
  }

  Turn next_turn(Planner& planner, const TimeSpent& spent) {
    for (int refused = 0;; ++refused) {
      Step step = planner.next(spent);
      step.job = tester_.speeds().sized(tester_.device(), step.job);
      try {
        return {step, tester_.prepare(engine_.with_fault(step.job, step.budget))};
      } catch (const UnsupportedJob& error) {
        if (refused == 100) throw;
        parent_.send(Note{Note::warning, fmt::format("skipped {} ({}): {}", step.job.kernel->name,
                                                     launch_text(record_of(step.job)), error.what())});
      }
    }
  }

  void take_turn(Turn& turn) {
    const Step& step = turn.step;
    const Job& job = turn.prepared.job;
    const auto start = Clock::now();
    do {
      run_step(turn, step.budget, step.rated_after && Clock::now() - start >= *step.rated_after);
      std::this_thread::sleep_for(step.rest);
    } while (Clock::now() - start < step.duration);
    const Seconds spent = Clock::now() - start;
    judge_audits();
    examiner_.search(spent);
    if (step.phase == Phase::sustained) return;

    if (self_tests_due_.contains(job.data) && !job.form->is_reproducer() && job.shape().wait == 0ms) {
      tester_.test_comparison(turn.prepared);
      self_tests_due_.erase(job.data);
    }
    for (const Job& failed : std::exchange(uninvestigated_, {})) investigate(failed);
    if (!suspects_.empty() && step.allows_reruns()) rerun_time_ += kRerunShare * spent;
    if (rerun_time_ < kRerun.time) return;
    Job suspect = suspects_[suspect_turns_++ % suspects_.size()];
    if (suspect.data == Data::repeated) suspect.data = Data::fresh;
    rerun(suspect, std::chrono::duration_cast<std::chrono::microseconds>(std::exchange(rerun_time_, {})));
  }

  /// The failing launch on every SM at once. Rotation brings the failing tile to each of them.
  Job on_every_sm(const Job& failed) const {
    const Wish wish{failed.problem.variant, std::max(failed.launch.grid, tester_.device().card().sm_count),
                    failed.launch.block, failed.launch.blocks_per_sm};
    Job job = failed;
    job.launch.grid = fit(tester_.device(), *failed.kernel, *failed.form, wish).launch.grid;
    return engine_.with_fault(job, kRerun);
  }

  /// With new data.
  void rerun(const Job& failed, std::chrono::microseconds time) {
    try {
      Prepared again = tester_.prepare(on_every_sm(failed));
      run_batch(again, {time}, "diagnosis", false);
    } catch (const UnsupportedJob&) {
      return;  // its algorithms have been set aside since
    }
  }

  /// With the data that failed.
  void investigate(const Job& failed) {
    Prepared again = tester_.prepare_exact(on_every_sm(failed));
    for (int i = 0; i < kRerunBatches; ++i) run_batch(again, kRerun, "diagnosis", false);
  }

  void run_batch(Prepared& prepared, const Budget& budget, const char* phase, bool rated) {
    examiner_.paced([&] { run_and_report(prepared, budget, phase, rated); });
  }

  /// One batch of a turn, or as many as accompany one launch of the walk.
  void run_step(Turn& turn, const Budget& budget, bool rated) {
    Prepared& prepared = turn.prepared;
    const char* const phase = phase_name(turn.step.phase);
    if (prepared.job.launch.stress != Stress::walk) return run_batch(prepared, budget, phase, rated);
    const auto companion = [&](std::chrono::microseconds time) { run_and_report(prepared, {time}, phase, false); };
    const uint32_t legs = prepared.job.kernel->load.beside_walk.value_or(BesideWalk()).legs_at_once;
    examiner_.paced([&] { walk_.walk_beside(companion, legs, budget.time, phase); });
  }

  void run_and_report(Prepared& prepared, const Budget& budget, const char* phase, bool rated) {
    const Finding finding = tester_.run(prepared, budget, phase);
    const Job& job = prepared.job;
    report(finding.mismatch ? finding.trial_of(job, finding.mismatch->trial) : job, finding, rated);

    const Outcome& outcome = finding.outcome;
    if (job.data == Data::fresh && !outcome.last_majority.empty() && tester_.can_audit(job)) {
      auditor_.offer({finding.trial_of(job, outcome.trials - 1), outcome.last_majority});
    }
  }

  void judge_audits() {
    for (const auto& [trial, words] : auditor_.take_doubted()) {
      const Finding finding = tester_.judge_doubt(trial, words);
      if (finding.mismatch) report(trial, finding, false);
    }
  }

  void report(const Job& job, const Finding& finding, bool rated) {
    examiner_.report(result_of(tester_.device().card(), job, finding, rated));
  }

  void suspect(const Result& result) {
    if (result.trial.is_leg() || result.mismatch.value_or(Mismatch()).like_rounding) return;
    const Job job = job_of(result.trial);
    if (std::ranges::count(suspects_, job.kernel, &Job::kernel) > 0) return;
    suspects_.push_back(job);
    // A GPU that fails everything would otherwise never finish its first pass.
    if (suspects_.size() <= kMostInvestigated) uninvestigated_.push_back(job);
  }

  Parent& parent_;
  const Assignment& assignment_;
  std::optional<PlanPosition> position_;
  CheckEngine engine_;
  Tester& tester_ = engine_.tester();
  Roster roster_;
  InstructionWalk walk_;
  Examiner examiner_{parent_, assignment_, engine_, [this](const Result& result) { suspect(result); }};
  Auditor auditor_{[this](const Job& trial) { parent_.send(Doubted{record_of(trial)}); }};
  std::set<Data> self_tests_due_;
  std::vector<Job> suspects_;
  std::vector<Job> uninvestigated_;
  size_t suspect_turns_ = 0;
  Seconds rerun_time_{0};  ///< that they are owed
};

}  // namespace

void carry_out(Parent& parent, const Assignment& assignment, const Soak& order) {
  const bool has_near_memory = assignment.simulated || prefer_memory_near(assignment.pci);
  static CheckWorker worker(parent, assignment, order);
  worker.run(order, has_near_memory);
}

}  // namespace gpusoak
