#include "daemon/support/log.h"
#include "daemon/worker/experiments.h"
#include "daemon/worker/result.h"
#include "daemon/worker/roster.h"
#include "kernels/plan/launch_space.h"

namespace gpusoak {

Replay run_experiment(Tester& tester, const ReplayOrder& order, const Assignment& assignment) {
  constexpr double kDefaultSeconds = 10;
  Job recorded = job_of(order.trial);
  if (recorded.data == Data::repeated && order.whole_batch) recorded.data = Data::fresh;
  std::optional<Job> job = refit(tester.device(), recorded);
  if (!job)
    throw Refusal(ExitCode::inconclusive,
                  fmt::format("this GPU can't run {} ({})", order.trial.kernel, launch_text(order.trial)));
  if (job->launch != recorded.launch || job->problem != recorded.problem)
    log::warning("this card can't take the recorded launch exactly: {}", launch_text(order.trial));
  job->fault = fault_for(*job, assignment.injections);

  Prepared prepared = tester.prepare_exact(*job);
  Replay replay{record_of(*job)};
  Evidence evidence;
  for (double seconds = 0; order.trials ? replay.tally.trials < *order.trials : seconds < kDefaultSeconds;) {
    const auto trials_left = static_cast<uint32_t>(order.trials.value_or(UINT32_MAX) - replay.tally.trials);
    const Finding finding = tester.run_and_idle(prepared, {std::chrono::milliseconds(500), trials_left});
    replay.tally += finding.tally();
    seconds += std::max(finding.outcome.device_seconds, 0.01);
    if (!replay.mismatch) replay.mismatch = finding.mismatch;
    evidence.add(finding.tally(), evidence_of(prepared.job, finding.outcome));
  }
  replay.diagnosis = diagnose(evidence);
  return replay;
}

}  // namespace gpusoak
