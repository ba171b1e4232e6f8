#include "daemon/worker/engine.h"

#include <algorithm>

#include "daemon/worker/selftest.h"

namespace gpusoak {
namespace {

Replay replay(Engine& engine, const ReplayOrder& order) {
  constexpr double kDefaultSeconds = 10;
  Replay replay{order.trial};
  Evidence evidence;
  for (double seconds = 0; order.trials ? replay.tally.trials < *order.trials : seconds < kDefaultSeconds;) {
    const auto left = static_cast<uint32_t>(order.trials.value_or(UINT32_MAX) - replay.tally.trials);
    Result result =
        engine.test(order.trial, {.budget = {std::chrono::milliseconds(500), left}, .whole_batch = order.whole_batch});
    if (order.trial.is_leg()) {
      // The reruns that narrow a failure are not trials of the replay.
      result.tally = {1, result.mismatch ? 1U : 0U};
    } else {
      replay.trial.launch = result.trial.launch;
      replay.trial.extent = result.trial.extent;
    }
    replay.tally += result.tally;
    seconds += std::max(result.device_seconds, 0.01);
    if (!replay.mismatch) replay.mismatch = result.mismatch;
    evidence.add(result.tally, result.evidence);
  }
  // Only a search could say where a library or a capsule goes wrong.
  if (!evidence.search) replay.diagnosis = diagnose(evidence);
  return replay;
}

}  // namespace

Message run_experiment(Engine& engine, const Assignment& assignment, const Listener& listener) {
  const Experiment& experiment = std::get<Experiment>(assignment.order);
  if (const auto* order = std::get_if<SweepOrder>(&experiment.order)) return engine.sweep(*order);
  if (const auto* order = std::get_if<ReplayOrder>(&experiment.order)) return replay(engine, *order);
  return run_selftest(engine, std::get<SelftestOrder>(experiment.order), assignment, listener);
}

std::optional<Fault> fault_for(const SubjectName& subject, const Assignment& assignment, double batch_seconds) {
  for (const auto& [fault, gpu, kernel, link, instruction] : assignment.injections) {
    if (subject.is_check() && instruction.empty() && (kernel.empty() || kernel == subject.kernel()))
      return assignment.with_hang_time(fault, batch_seconds);
  }
  return std::nullopt;
}

std::optional<Fault> aimed_at_any_result(std::optional<Fault> fault, const Card& card, const Placement& closed) {
  if (!fault || fault->sm == kNoSm) return fault;
  if (fault->sm >= card.sm_count || std::ranges::binary_search(closed, fault->sm)) return std::nullopt;
  fault->sm = kNoSm;
  return fault;
}

}  // namespace gpusoak
