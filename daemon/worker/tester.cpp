#include "daemon/worker/tester.h"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/tensor/model.h"

namespace gpusoak {
namespace {

constexpr Budget kRepeat{std::chrono::milliseconds(50), 4};

}  // namespace

Oracle& Tester::oracle_for(const Job& job) {
  const Variant& variant = job.variant();
  if (variant.is_computed_twice()) return twice_;
  if (variant.votes()) return votes_;
  if (!variant.is_modelled() || is_model_proven(device().card().architecture)) return golden_;
  if (model_.is_distrusted(job)) return votes_;
  return model_;
}

Prepared Tester::prepare(Job job) {
  if (job.data != Data::cached) job.launch.algorithm = twice_.usable_algorithm(job);
  return runner_.prepare(job);
}

Finding Tester::run(Prepared& prepared, const Budget& budget, std::string_view phase) {
  Finding finding = prepared.job.data == Data::cached ? oracle_for(prepared.job).run_cached(prepared, budget, phase)
                                                      : run_fresh(prepared, budget, phase);
  if (finding.mismatch && prepared.job.kernel->library)
    finding.mismatch->repeats = is_wrong_alike(prepared, finding, phase);
  return finding;
}

/// A fresh trial has no golden. The GPU only points at a disagreement, and the oracle says who was wrong.
Finding Tester::run_fresh(Prepared& prepared, const Budget& budget, std::string_view phase) {
  Finding finding{runner_.run(prepared, Expected::host_words, budget, phase)};
  if (const std::optional<WrongTile> wrong = finding.outcome.first_wrong) {
    const Job trial = finding.trial_of(prepared.job, wrong->trial);
    runner_.flag(trial);
    finding.mismatch = compare_on_host(
        trial, *wrong, trial.compares_sms() ? wrong->majority : compute_golden(*trial.kernel, trial.problem));
    if (!finding.mismatch) return runner_.dismiss_right_tile(prepared);
    return oracle_for(trial).judge_fresh(prepared, std::move(finding), phase);
  }
  if (!prepared.audits || finding.outcome.trials == 0 || !can_audit(prepared.job)) return finding;
  listener()(Idle{});
  const Job last = finding.trial_of(prepared.job, finding.outcome.trials - 1);
  if (!audit(last, finding.outcome.last_majority)) return finding;
  Finding audited = judge_doubt(last, finding.outcome.last_majority);
  return audited.mismatch ? audited : finding;
}

Finding Tester::judge_doubt(const Job& trial, std::span<const Word> agreed) {
  runner_.flag(trial);
  // The host could be the one that is wrong.
  std::optional<Mismatch> mismatch = audit(trial, agreed);
  const std::optional<Mismatch> again = audit(trial, agreed);
  if (!mismatch || !again || again->flipped_bits != mismatch->flipped_bits)
    return runner_.dismiss(trial, Resolution::unresolved, kUnsureHost);
  // The audit was the model's, even if that has been distrusted since.
  Oracle& oracle = model_.is_distrusted(trial) && trial.variant().is_modelled() ? model_ : oracle_for(trial);
  return oracle.judge_majority(trial, *std::move(mismatch));
}

/// A bug in a library gives the same wrong bits every time, which a faulty card rarely does.
bool Tester::is_wrong_alike(const Prepared& prepared, const Finding& finding, std::string_view phase) {
  if (!finding.outcome.first_wrong || finding.outcome.failures < finding.outcome.trials) return false;
  const WrongTile& first = *finding.outcome.first_wrong;
  Prepared again = prepare_like(prepared, finding.trial_of(prepared.job, first.trial));
  const Outcome outcome = runner_.run_aside(again, oracle_for(again.job).words_for(again.job), kRepeat, phase);
  return outcome.failures == outcome.trials && outcome.first_wrong && outcome.first_wrong->words == first.words;
}

void Tester::test_comparison(const Prepared& model) {
  if (model.job.data == Data::cached && votes(model.job) && model.golden->elected.empty()) return;
  Job job = model.job;
  job.fault = Fault{.kind = FaultKind::bitflip};
  Prepared planted = prepare_like(model, job);
  // Two trials, since a GEMM's digest ignores one bit: the sign of a zero.
  const Outcome outcome =
      runner_.run_aside(planted, oracle_for(job).words_for(job), {std::chrono::seconds(1), 2}, "self_test");
  if (outcome.failures == 0) {
    throw DeviceError(fmt::format("the comparison missed an error planted in {}", job.kernel->name),
                      DeviceError::Cause::comparison);
  }
}

}  // namespace gpusoak
