// Fresh trials have no golden. The GPU only points at a disagreement, and the host says who was wrong.
#include <fmt/core.h>

#include <algorithm>

#include "daemon/worker/mismatch.h"
#include "daemon/worker/tester.h"

namespace gpusoak {
namespace {

/// An order of summation that depends on position changes hundreds of elements in every trial.
constexpr Budget kControl{std::chrono::seconds(1), 8};

/// The majority is what was wrong, so the counts of dissenters name nobody.
Finding blame_majority(Finding finding, Mismatch mismatch) {
  mismatch.explanation = "most SMs agree on a result that the host shows to be wrong";
  std::ranges::fill(finding.outcome.spread.sm_wrong_tiles, 0);
  finding.mismatch = std::move(mismatch);
  return finding;
}

bool is_beyond_rounding(const Job& trial, const WrongTile& report) {
  return std::get<ComputedTwice>(trial.variant().answer).beyond_rounding(trial.problem, report.words);
}

}  // namespace

Finding Tester::run_fresh(Prepared& prepared, const Budget& budget, std::string_view phase) {
  Finding finding{run_batch(prepared, budget, phase)};
  if (finding.outcome.first_wrong) {
    flag(finding.trial_of(prepared.job, finding.outcome.first_wrong->trial));
    return prepared.job.compares_sms() ? judge_dissent(prepared, std::move(finding), phase)
                                       : judge_difference(prepared, std::move(finding), phase);
  }
  if (!prepared.audits || finding.outcome.trials == 0 || !can_audit(prepared.job)) return finding;
  listener_(Idle{});
  const Job last = finding.trial_of(prepared.job, finding.outcome.trials - 1);
  if (!audit(last, finding.outcome.last_majority)) return finding;
  Finding audited = judge_doubt(last, finding.outcome.last_majority);
  return audited.mismatch ? audited : finding;
}

Finding Tester::judge_dissent(Prepared& prepared, Finding finding, std::string_view phase) {
  const WrongTile dissent = finding.outcome.first_wrong.value_or(WrongTile());
  const Job trial = finding.trial_of(prepared.job, dissent.trial);
  finding.mismatch = compare_on_host(trial, dissent, dissent.majority);
  if (!finding.mismatch) return dismiss_right_tile(prepared);

  if (trial.variant().votes() && is_beyond_bounds(trial, dissent, settle_dispute(trial, dissent))) return finding;
  if (!votes(trial)) {
    const std::vector<Word> expected = settle_dispute(trial, dissent);
    const WrongTile majority{.trial = dissent.trial, .tile = dissent.tile, .words = dissent.majority};
    std::optional<Mismatch> of_majority = compare_on_host(trial, majority, expected);
    if (!of_majority) return finding;
    if (settle_dispute(trial, dissent) != expected) return dismiss(trial, Resolution::unresolved, kUnsureHost);
    // A model that matches an SM's digest holds, whatever the other SMs say.
    const uint32_t offset = of_majority->wrong_words.front().offset;
    if (!may_doubt_model(trial) || dissent.words[offset] == expected[offset])
      return blame_majority(std::move(finding), *std::move(of_majority));
    distrust_model(*trial.kernel);
  }
  Prepared again = prepare_like(prepared, trial);
  return confirm_dissent(again, std::move(finding), phase);
}

Finding Tester::judge_doubt(const Job& trial, std::span<const Word> agreed) {
  flag(trial);
  // The host could be the one that is wrong.
  std::optional<Mismatch> mismatch = audit(trial, agreed);
  const std::optional<Mismatch> again = audit(trial, agreed);
  if (!mismatch || !again || again->flipped_bits != mismatch->flipped_bits)
    return dismiss(trial, Resolution::unresolved, kUnsureHost);
  if (may_doubt_model(trial)) {
    distrust_model(*trial.kernel);
    return dismiss(trial, Resolution::explained, kWrongModel);
  }
  return blame_majority({{.trials = 1, .failures = 1, .first_seed = trial.problem.seed}}, *std::move(mismatch));
}

Finding Tester::judge_difference(Prepared& prepared, Finding finding, std::string_view phase) {
  const WrongTile report = finding.outcome.first_wrong.value_or(WrongTile());
  const Job trial = finding.trial_of(prepared.job, report.trial);
  finding.mismatch = compare_on_host(trial, report, compute_golden(*trial.kernel, trial.problem));
  if (!finding.mismatch) return dismiss_right_tile(prepared);
  if (is_beyond_rounding(trial, report)) return finding;

  const Control control = run_control(trial, phase);
  if (control == Control::far_off) return finding;
  if (control == Control::differs_in_rounding) {
    // A defect that shows only on real mantissas looks just the same, so other cards have to tell.
    finding.mismatch->like_rounding = true;
    return finding;
  }
  Prepared again = prepare_like(prepared, trial);
  if (!fails_again(again, finding.outcome, phase))
    return dismiss(trial, Resolution::unresolved,
                   "two products differed by no more than rounding, and not again on replay");
  return finding;
}

/// Runs the algorithm on other data. One that differs in rounding there too is set aside for good.
Tester::Control Tester::run_control(const Job& job, std::string_view phase) {
  const Algorithm algorithm{job.kernel, job.problem.variant, job.launch.algorithm};
  if (const std::scoped_lock lock(algorithms_mutex_); unfixed_algorithms_.contains(algorithm))
    return Control::differs_in_rounding;
  Job control = job;
  control.data = Data::fresh;
  control.problem.seed = mix(fresh_seeds_++);
  Prepared prepared = prepare_exact(control);
  const Finding finding{run_batch(prepared, kControl, phase)};
  listener_(Idle{});
  if (!finding.outcome.first_wrong) return Control::right;
  const WrongTile& report = *finding.outcome.first_wrong;
  if (is_beyond_rounding(finding.trial_of(control, report.trial), report)) return Control::far_off;

  listener_(
      Note{Note::warning, fmt::format("{} ({}): the library's algorithm {} doesn't give the same bits twice, so it is "
                                      "left out",
                                      job.kernel->name, job.variant().name, job.launch.algorithm)});
  const std::scoped_lock lock(algorithms_mutex_);
  unfixed_algorithms_.insert(algorithm);
  return Control::differs_in_rounding;
}

/// The job's own algorithm, or the next that hasn't been set aside.
uint32_t Tester::usable_algorithm(const Job& job) const {
  const std::scoped_lock lock(algorithms_mutex_);
  for (uint32_t i = 0; i < kAlgorithms; ++i) {
    const uint32_t algorithm = (job.launch.algorithm + i) % kAlgorithms;
    if (!unfixed_algorithms_.contains({job.kernel, job.problem.variant, algorithm})) return algorithm;
  }
  throw UnsupportedJob("none of the library's algorithms gives the same bits twice");
}

}  // namespace gpusoak
