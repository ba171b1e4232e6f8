#include "daemon/worker/engine.h"

#include <algorithm>

#include "daemon/worker/selftest.h"

namespace gpusoak {
namespace {

Replay replay(Engine& engine, const ReplayOrder& order) {
  Replay replay{order.trial};
  Evidence evidence;
  replay.tally = repeat(order.trials, {std::chrono::seconds(10)}, [&](const Budget& budget) {
    Result result = engine.test(order.trial, {.budget = budget, .whole_batch = order.whole_batch});
    if (order.trial.is_leg()) {
      // The reruns that narrow a failure are not trials of the replay.
      result.tally = {1, result.mismatch ? 1U : 0U};
    } else {
      replay.trial.launch = result.trial.launch;
      replay.trial.extent = result.trial.extent;
    }
    if (!replay.mismatch) replay.mismatch = result.mismatch;
    evidence.add(result.tally, result.evidence);
    return result;
  });
  // Only a search could say where a library or a capsule goes wrong.
  if (!evidence.search) replay.diagnosis = diagnose(evidence);
  return replay;
}

}  // namespace

Tally repeat(std::optional<uint32_t> trials, const Budget& usual,
             const std::function<Result(const Budget&)>& run_batch) {
  constexpr std::chrono::microseconds kLongestBatch = std::chrono::milliseconds(250);
  constexpr Seconds kLeastCost{0.01};
  const uint32_t wanted = trials.value_or(usual.trials);
  Tally tally;
  for (auto left = usual.time; tally.trials < wanted && left.count() > 0;) {
    const Result result = run_batch(
        {trials ? kLongestBatch : std::min(left, kLongestBatch), wanted - static_cast<uint32_t>(tally.trials)});
    tally += result.tally;
    if (!trials || result.tally.trials == 0)
      left -= std::chrono::ceil<std::chrono::microseconds>(std::max(Seconds(result.device_seconds), kLeastCost));
  }
  return tally;
}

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
