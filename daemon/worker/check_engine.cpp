#include "daemon/worker/check_engine.h"

#include <fmt/core.h>

#include "daemon/worker/result.h"
#include "kernels/plan/launch_space.h"

namespace gpusoak {

CheckEngine::CheckEngine(const Assignment& assignment, const Soak& data, uint64_t salt, const Listener& listener)
    : assignment_(assignment),
      device_(assignment.simulated ? open_simulated_device(assignment.memory, *assignment.simulated)
                                   : open_cuda_device(assignment.uuid, assignment.memory)),
      goldens_(data.cache_dir, data.data_seed.value_or(assignment.plan_seed), data.data_seed.has_value(), listener),
      tester_(*device_, goldens_, salt, listener, data.fresh_seed),
      salts_(salt),
      walk_tester_(open_walker(device_->card()), device_->card(), {assignment.injections, salt},
                   Seconds(assignment.hang_seconds), listener) {}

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
  const Job asked = with_fault(*job, request.budget, closed);
  const std::tuple key(trial, request.only_tile, asked.fault.has_value());
  if (latest_ && latest_key_ == key) return *latest_;
  latest_.reset();
  latest_key_ = key;
  return latest_.emplace(tester_.prepare_exact(asked));
}

Result CheckEngine::test(const TrialRecord& trial, const Request& request) {
  if (trial.is_leg()) return walk_tester_.test(leg_of(trial), request.phase);
  Prepared& prepared = prepare(trial, request);
  const Finding finding = tester_.run(prepared, request.budget, request.phase);
  return result_of(device_->card(), prepared.job, finding, false);
}

Probe CheckEngine::probe(const TrialRecord& trial, const Placement& closed) {
  constexpr Budget kBudget{std::chrono::milliseconds(100)};
  Prepared& prepared = prepare(trial, {kBudget}, closed);
  const auto run = [&](const Budget& budget) {
    const Outcome outcome = prepared.batch->run(budget, salts_.wide());
    return Probe::Counts{{outcome.trials, outcome.failures}, outcome.device_seconds};
  };
  return {run, kBudget, tester_.speeds().longest_seconds(prepared.job, kBudget)};
}

}  // namespace gpusoak
