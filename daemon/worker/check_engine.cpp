#include "daemon/worker/check_engine.h"

#include <fmt/core.h>

#include "daemon/worker/result.h"
#include "kernels/plan/launch_space.h"

namespace gpusoak {

CheckEngine::CheckEngine(Tester& tester, const Assignment& assignment, uint64_t salt)
    : tester_(tester),
      assignment_(assignment),
      walk_tester_(open_walker(tester.device().card()), tester.device().card(), {assignment.injections, salt},
                   WalkTester::Seconds(assignment.hang_seconds), tester.listener()) {}

Job CheckEngine::with_fault(Job job, const Budget& budget) const {
  job.fault = fault_for(SubjectName::of_form(job.kernel->name, job.form->name), assignment_,
                        tester_.speeds().longest_seconds(job, budget));
  return job;
}

Prepared& CheckEngine::prepare(const TrialRecord& trial, const Request& request) {
  if (latest_ && latest_trial_ == trial && latest_->job.only_tile == request.only_tile) return *latest_;
  Job recorded = job_of(trial);
  if (recorded.data == Data::repeated && request.whole_batch) recorded.data = Data::fresh;
  std::optional<Job> job = refit(tester_.device(), recorded);
  if (!job) throw UnsupportedJob(fmt::format("this GPU can't run {} ({})", trial.kernel, launch_text(trial)));
  job->only_tile = request.only_tile;
  latest_.reset();
  latest_trial_ = trial;
  return latest_.emplace(tester_.prepare_exact(with_fault(*job, request.budget)));
}

Result CheckEngine::test(const TrialRecord& trial, const Request& request) {
  if (trial.is_leg()) return walk_tester_.test(leg_of(trial), request.phase);
  Prepared& prepared = prepare(trial, request);
  const Finding finding = tester_.run(prepared, request.budget, request.phase);
  return result_of(tester_.device().card(), prepared.job, finding, false);
}

}  // namespace gpusoak
