#include "daemon/worker/check_engine.h"

#include <fmt/core.h>

#include "daemon/worker/result.h"
#include "daemon/worker/roster.h"
#include "daemon/worker/sweep.h"
#include "kernels/plan/launch_space.h"

namespace gpusoak {

CheckEngine::CheckEngine(const Assignment& assignment, const Soak& data, uint64_t salt, const Listener& listener)
    : assignment_(assignment),
      device_(assignment.simulated ? open_simulated_device(assignment.memory, *assignment.simulated)
                                   : open_cuda_device(assignment.uuid, assignment.memory)),
      goldens_(data.cache_dir, data.data_seed.value_or(assignment.plan_seed), data.data_seed.has_value(), listener),
      tester_(*device_, goldens_, salt, listener, data.fresh_seed),
      salt_(salt) {}

WalkTester& CheckEngine::walk_tester() {
  if (walk_tester_) return *walk_tester_;
  return walk_tester_.emplace(open_walker(device_->card()), device_->card(), WalkFaults(assignment_.injections, salt_),
                              Seconds(assignment_.hang_seconds), tester_.listener());
}

std::vector<TrialRecord> CheckEngine::typical_trials(const SubjectName& check) {
  const Roster roster = make_roster(device_->card(), {&check, 1});
  if (!roster.ready.lacking.empty()) throw UnsupportedJob(roster.ready.lacking.begin()->second);
  if (roster.subjects.empty()) return {};
  const auto [kernel, form] = roster.subjects.front();
  std::vector<TrialRecord> trials{with_data(full_waves(*device_, *kernel, *form, 0, 1))};
  if (const auto fresh = fresh_jobs(*device_, *kernel, *form); !fresh.empty())
    trials.push_back(with_data(fresh.front()));
  if (!roster.rows.empty()) trials.push_back(record_of(Leg{roster.rows.front(), 0, 2}));
  return trials;
}

TrialRecord CheckEngine::with_data(Job job) {
  job.problem.seed =
      job.data == Data::cached ? goldens_.current(*job.kernel, job.problem)->problem.seed : salts_.wide();
  return record_of(job);
}

Job CheckEngine::with_fault(Job job, const Budget& budget, const Placement& closed) const {
  job.fault = fault_for(SubjectName::of_form(job.kernel->name, job.form->name), assignment_,
                        tester_.speeds().longest_seconds(job, budget));
  if (job.kernel->library) job.fault = aimed_at_any_result(job.fault, device_->card(), closed);
  return job;
}

Prepared& CheckEngine::prepare(const TrialRecord& trial, const Request& request, const Placement& closed) {
  Job recorded = job_of(trial);
  if (recorded.data == Data::repeated && request.whole_batch) recorded.data = Data::fresh;
  std::optional<Job> job = refit(*device_, recorded);
  if (!job) throw UnsupportedJob(fmt::format("this GPU can't run {} ({})", trial.kernel, launch_text(trial)));
  job->only_tile = request.only_tile;
  Job asked = with_fault(*job, request.budget, closed);
  if (request.fault) asked.fault = tester_.votes(asked) ? *request.fault : Fault{request.fault->kind};
  const std::tuple key(trial, request.only_tile, asked.fault.has_value(), request.fault);
  if (latest_ && latest_key_ == key) return *latest_;
  latest_.reset();
  latest_key_ = key;
  return latest_.emplace(tester_.prepare_exact(asked));
}

Result CheckEngine::test(const TrialRecord& trial, const Request& request) {
  if (trial.is_leg()) return walk_tester().test(leg_of(trial), request.phase, request.fault);
  Prepared& prepared = prepare(trial, request);
  const Finding finding = tester_.run(prepared, request.budget, request.phase);
  // The next trial's golden may take the host a while.
  tester_.listener()(Idle{});
  return result_of(device_->card(), prepared.job, finding, false);
}

Message CheckEngine::sweep(const SweepOrder& order) { return sweep_kernel(*this, order, assignment_.allow_faults); }

Probe CheckEngine::probe(const TrialRecord& trial, const Placement& closed) {
  constexpr Budget kBudget{std::chrono::milliseconds(100)};
  Prepared& prepared = prepare(trial, {kBudget}, closed);
  const auto run = [&](const Budget& budget) {
    const Outcome outcome = prepared.batch->run(budget, salts_.wide());
    return Result{.tally = {outcome.trials, outcome.failures}, .device_seconds = outcome.device_seconds};
  };
  return {run, kBudget, tester_.speeds().longest_seconds(prepared.job, kBudget)};
}

}  // namespace gpusoak
