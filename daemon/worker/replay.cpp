#include "daemon/support/log.h"
#include "daemon/worker/experiments.h"
#include "daemon/worker/result.h"
#include "daemon/worker/roster.h"
#include "daemon/worker/walk_tester.h"
#include "kernels/plan/launch_space.h"

namespace gpusoak {
namespace {

/// Calls `run` with the most trials that are still wanted, until there have been enough.
Replay repeat(const TrialRecord& trial, const ReplayOrder& order, const std::function<Result(uint32_t)>& run) {
  constexpr double kDefaultSeconds = 10;
  Replay replay{trial};
  Evidence evidence;
  for (double seconds = 0; order.trials ? replay.tally.trials < *order.trials : seconds < kDefaultSeconds;) {
    const Result result = run(static_cast<uint32_t>(order.trials.value_or(UINT32_MAX) - replay.tally.trials));
    replay.tally += result.tally;
    seconds += std::max(result.device_seconds, 0.01);
    if (!replay.mismatch) replay.mismatch = result.mismatch;
    evidence.add(result.tally, result.evidence);
  }
  replay.diagnosis = diagnose(evidence);
  return replay;
}

Replay replay_leg(const Tester& tester, const ReplayOrder& order, const Assignment& assignment) {
  const Card& card = tester.device().card();
  WalkTester walk_tester(open_walker(card), card, {assignment.injections, assignment.plan_seed},
                         Seconds(assignment.hang_seconds), tester.listener());
  const Leg leg = leg_of(order.trial);
  return repeat(order.trial, order, [&](uint32_t /*trials*/) {
    Result result = walk_tester.test(leg, "");
    // The reruns that narrow a failure are not trials of the replay.
    result.tally = {1, result.mismatch ? 1U : 0U};
    return result;
  });
}

}  // namespace

Replay run_experiment(Tester& tester, const ReplayOrder& order, const Assignment& assignment) {
  if (order.trial.is_leg()) return replay_leg(tester, order, assignment);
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
  return repeat(record_of(*job), order, [&](uint32_t trials) {
    const Finding finding = tester.run_and_idle(prepared, {std::chrono::milliseconds(500), trials});
    return result_of(tester.device().card(), prepared.job, finding, false);
  });
}

}  // namespace gpusoak
