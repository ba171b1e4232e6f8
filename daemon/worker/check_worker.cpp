// The turns of checks and reproducers: the plan's steps, with the walk and the reruns of failed checks between them.
#include <fmt/core.h>

#include <future>

#include "daemon/worker/auditor.h"
#include "daemon/worker/check_engine.h"
#include "daemon/worker/process_setup.h"
#include "daemon/worker/result.h"
#include "daemon/worker/roster.h"
#include "daemon/worker/soak.h"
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

class CheckPlan final : public SoakPlan {
 public:
  CheckPlan(Parent& parent, const Assignment& assignment, const Soak& order)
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
    engine_.goldens().keep_rolling();
    if (walk_.has_rows()) examiner_.run([&] { walk_.touch_each(phase_name(Phase::cover)); });
    planner_ = std::make_unique<Planner>(tester_.device(), roster_.subjects, assignment_.plan_seed,
                                         std::optional<Seconds>(order.burn_in_seconds), order.resumption);
    prepare_next({});
    soak(*this, engine_, examiner_);
  }

 private:
  struct Turn {
    Step step;
    Prepared prepared;
  };

  Timing begin() override {
    if (turn_.prepared.batch) account_for_turn();
    prepare_next(std::exchange(turn_, next_.get()));
    start_ = Clock::now();
    if (steps_ % kStepsPerSelfTest == 0) self_tests_due_ = {Data::cached, Data::fresh};
    ++steps_;
    position_ = turn_.step.position;
    return {turn_.step.duration, turn_.step.rest};
  }

  void run_batch(Seconds elapsed) override {
    const Step& step = turn_.step;
    run_step(step.budget, step.rated_after && elapsed >= *step.rated_after);
  }

  bool is_next_ready() override { return next_.wait_for(0s) == std::future_status::ready; }
  void run_short_batch() override { run_step({std::min(kFiller.time, turn_.step.budget.time)}, false); }

  /// Runs a reproducer that is expected to take the context down with it.
  void run_faulting(const Subject& subject) {
    Prepared prepared = tester_.prepare(fit(tester_.device(), *subject.kernel, *subject.form, {}));
    run_aside(prepared, {1s, 1}, "faulting");
  }

  void account_for_turn() {
    const auto end = Clock::now();
    spent_.add(turn_.step.phase, end - start_);
    if (!planner_->owes_walk(turn_.step, spent_)) return;
    examiner_.run([&] { walk_.walk(kWalkTurn, phase_name(Phase::walk)); });
    spent_.add(Phase::walk, Clock::now() - end);
  }

  void prepare_next(Turn finished) {
    next_ = std::async(std::launch::async, [this, spent = spent_, finished = std::move(finished)]() mutable {
      finished = {};  // destroying graphs takes a while too
      return next_turn(spent);
    });
  }

  static const char* phase_name(Phase phase) { return kPhaseNames[static_cast<int>(phase)]; }

  void tell(const Message& message) {
    const auto* const running = std::get_if<Running>(&message);
    if (running == nullptr) return parent_.send(message);
    parent_.send(Running{running->trial, running->phase, running->expected_seconds, position_});
  }

  Turn next_turn(const TimeSpent& spent) {
    for (int refused = 0;; ++refused) {
      Step step = planner_->next(spent);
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

  void end(Seconds elapsed) override {
    const Step& step = turn_.step;
    const Job& job = turn_.prepared.job;
    judge_audits();
    if (step.phase == Phase::sustained) return;

    if (self_tests_due_.contains(job.data) && !job.form->is_reproducer() && job.shape().wait == 0ms) {
      tester_.test_comparison(turn_.prepared);
      self_tests_due_.erase(job.data);
    }
    for (const Job& failed : std::exchange(uninvestigated_, {})) investigate(failed);
    if (!suspects_.empty() && step.allows_reruns()) rerun_time_ += kRerunShare * elapsed;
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
      run_aside(again, {time}, "diagnosis");
    } catch (const UnsupportedJob&) {
      return;  // its algorithms have been set aside since
    }
  }

  /// With the data that failed.
  void investigate(const Job& failed) {
    Prepared again = tester_.prepare_exact(on_every_sm(failed));
    for (int i = 0; i < kRerunBatches; ++i) run_aside(again, kRerun, "diagnosis");
  }

  /// A batch that belongs to no turn.
  void run_aside(Prepared& prepared, const Budget& budget, const char* phase) {
    examiner_.run([&] { run_and_report(prepared, budget, phase, false); });
  }

  /// One batch of the turn, or as many as accompany one launch of the walk.
  void run_step(const Budget& budget, bool rated) {
    Prepared& prepared = turn_.prepared;
    const char* const phase = phase_name(turn_.step.phase);
    if (prepared.job.launch.stress != Stress::walk) return run_and_report(prepared, budget, phase, rated);
    const auto companion = [&](std::chrono::microseconds time) { run_and_report(prepared, {time}, phase, false); };
    const uint32_t legs = prepared.job.kernel->load.beside_walk.value_or(BesideWalk()).legs_at_once;
    walk_.walk_beside(companion, legs, budget.time, phase);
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
  std::unique_ptr<Planner> planner_;
  TimeSpent spent_;
  Turn turn_;
  Clock::time_point start_;  ///< of that
  std::future<Turn> next_;
  uint32_t steps_ = 0;
  std::set<Data> self_tests_due_;
  std::vector<Job> suspects_;
  std::vector<Job> uninvestigated_;
  size_t suspect_turns_ = 0;
  Seconds rerun_time_{0};  ///< that they are owed
};

}  // namespace

void carry_out(Parent& parent, const Assignment& assignment, const Soak& order) {
  const bool has_near_memory = assignment.simulated || prefer_memory_near(assignment.pci);
  static CheckPlan plan(parent, assignment, order);
  plan.run(order, has_near_memory);
}

}  // namespace gpusoak
