#include "daemon/worker/tester.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/worker/mismatch.h"
#include "kernels/plan/launch_space.h"

namespace gpusoak {
namespace {

constexpr Budget kSecondVote{std::chrono::milliseconds(300), 100'000};
/// Where the model of the tensor cores has been tested against real cards. There, a card that differs from it is wrong.
constexpr int kProvenArchitectures[] = {90};
constexpr const char* kWrongGolden = "the cached golden was wrong";
constexpr Budget kRepeat{std::chrono::milliseconds(50), 4};

std::shared_ptr<Golden> uncached_golden(const Job& job) {
  auto golden = std::make_shared<Golden>(Golden{job.problem, {}});
  if (!job.compares_sms()) golden->words = compute_golden(*job.kernel, job.problem);
  return golden;
}

}  // namespace

Job Finding::trial_of(Job job, uint32_t trial) const {
  if (job.data == Data::fresh) job.problem.seed = outcome.first_seed;
  return job.repeating(trial);
}

bool Tester::votes(const Job& job) const {
  return job.variant().votes() || (job.variant().is_modelled() && distrusted_models_.contains(job.kernel));
}

bool Tester::may_doubt_model(const Job& job) const {
  return job.variant().is_modelled() && std::ranges::count(kProvenArchitectures, device_.card().architecture) == 0;
}

Prepared Tester::prepare(Job job) {
  if (job.data == Data::cached) return prepare_with(job, goldens_.current(*job.kernel, job.problem));
  job.problem.seed = mix(fresh_seeds_++);
  job.launch.algorithm = usable_algorithm(job);
  return prepare_with(job, uncached_golden(job));
}

Prepared Tester::prepare_exact(const Job& job) const {
  if (job.data == Data::cached) return prepare_with(job, goldens_.exact(*job.kernel, job.problem));
  Prepared prepared = prepare_with(job, uncached_golden(job));
  prepared.audits = job.compares_sms();
  return prepared;
}

Prepared Tester::prepare_with(Job job, std::shared_ptr<Golden> golden) const {
  if (job.data == Data::cached) job.problem = golden->problem;
  Prepared prepared{job, std::move(golden), device_.prepare(job)};
  if (job.compares_sms()) {
    prepared.expected = Expected::other_sms;
  } else if (!job.variant().votes()) {
    prepared.batch->expect(prepared.golden->words);
    prepared.expected = Expected::host_words;
  }
  return prepared;
}

Outcome Tester::run_batch(Prepared& prepared, const Budget& budget, std::string_view phase) {
  Job& job = prepared.job;
  listener_(Running{record_of(job), std::string(phase), speeds_.longest_seconds(job, budget)});
  const Expected wanted = votes(job) ? Expected::elected_words : Expected::host_words;
  if (!job.compares_sms() && prepared.expected != wanted) {
    prepared.batch->expect(votes(job) ? prepared.golden->elected : prepared.golden->words);
    prepared.expected = wanted;
  }
  salt_ = mix(salt_);
  Outcome outcome = prepared.batch->run(budget, salt_);
  speeds_.record(device_.card(), job, outcome);
  if (job.data == Data::fresh) job.problem.seed = outcome.first_seed + outcome.trials;
  return outcome;
}

Finding Tester::run(Prepared& prepared, const Budget& budget, std::string_view phase) {
  Finding finding =
      prepared.job.data == Data::cached ? run_cached(prepared, budget, phase) : run_fresh(prepared, budget, phase);
  if (finding.mismatch && prepared.job.kernel->library)
    finding.mismatch->repeats = is_wrong_alike(prepared, finding, phase);
  return finding;
}

Finding Tester::run_and_idle(Prepared& prepared, const Budget& budget) {
  Finding finding = run(prepared, budget);
  listener_(Idle{});
  return finding;
}

/// A bug in a library gives the same wrong bits every time, which a faulty card rarely does.
bool Tester::is_wrong_alike(const Prepared& prepared, const Finding& finding, std::string_view phase) {
  if (!finding.outcome.first_wrong || finding.outcome.failures < finding.outcome.trials) return false;
  const WrongTile& first = *finding.outcome.first_wrong;
  Prepared again = prepare_like(prepared, finding.trial_of(prepared.job, first.trial));
  const Outcome outcome = run_batch(again, kRepeat, phase);
  listener_(Idle{});
  return outcome.failures == outcome.trials && outcome.first_wrong && outcome.first_wrong->words == first.words;
}

Finding Tester::run_cached(Prepared& prepared, const Budget& budget, std::string_view phase) {
  const Job& job = prepared.job;
  if (votes(job) && prepared.golden->elected.empty()) {
    if (auto failed_election = hold_election(prepared, phase)) return *std::move(failed_election);
  }
  Finding finding{run_batch(prepared, budget, phase)};
  if (!finding.outcome.first_wrong || job.form->is_reproducer()) return finding;

  flag(job);
  if (!confirm_golden(prepared)) return dismiss(job, Resolution::explained, kWrongGolden);
  const WrongTile wrong = *finding.outcome.first_wrong;
  finding.mismatch =
      compare_on_host(job, wrong, tile_in(votes(job) ? prepared.golden->elected : prepared.golden->words, wrong));
  if (!finding.mismatch) return dismiss_right_tile(prepared);
  if (may_doubt_model(job) && !votes(job) && majority_refutes_model(prepared, phase)) {
    distrust_model(*job.kernel);
    dismiss(job, Resolution::explained, kWrongModel);
    return run_cached(prepared, budget, phase);
  }
  if (!votes(job) || is_beyond_bounds(job, wrong, tile_in(prepared.golden->words, wrong))) return finding;
  return confirm_dissent(prepared, std::move(finding), phase);
}

bool Tester::confirm_golden(Prepared& prepared) {
  if (prepared.golden->confirmed) return true;
  std::vector<Word> again = compute_golden(*prepared.job.kernel, prepared.job.problem);
  if (again == prepared.golden->words) return prepared.golden->confirmed = true;
  prepared.golden = goldens_.repair(*prepared.job.kernel, prepared.job.problem, std::move(again));
  prepared.expected = Expected::nothing_yet;
  return false;
}

std::vector<Winner> Tester::poll_sms(const Prepared& prepared, std::string_view phase) {
  // Enough waves that several SMs compute each tile, also on a small card.
  const uint32_t waves = 1 + 3 * prepared.job.shape().tiles / device_.card().sm_count;
  Job job = full_waves(device_, *prepared.job.kernel, *prepared.job.form, prepared.job.problem.variant, waves);
  job.problem = prepared.job.problem;
  const std::unique_ptr<Batch> batch = device_.prepare(job);
  listener_(Running{record_of(job), std::string(phase)});
  const Sample sample = batch->sample();
  listener_(Idle{});
  return elect(job, sample);
}

std::optional<Finding> Tester::hold_election(Prepared& prepared, std::string_view phase) {
  const Job& job = prepared.job;
  std::vector<Word> elected;
  for (const WrongTile& winner : poll_sms(prepared, phase)) {
    // A model that doesn't hold gives no bounds either.
    auto mismatch = job.variant().votes() ? compare_on_host(job, winner, tile_in(prepared.golden->words, winner), true)
                                          : std::nullopt;
    if (mismatch) {
      flag(job);
      if (!confirm_golden(prepared)) return dismiss(job, Resolution::explained, kWrongGolden);
      return Finding{{.trials = 1, .failures = 1}, std::move(mismatch)};
    }
    elected.insert(elected.end(), winner.words.begin(), winner.words.end());
  }
  prepared.golden->elected = std::move(elected);
  return std::nullopt;
}

/// Whether most SMs agree on other bits than the model's, in a tile of this very problem.
bool Tester::majority_refutes_model(const Prepared& prepared, std::string_view phase) {
  return std::ranges::any_of(poll_sms(prepared, phase), [&](const Winner& winner) {
    return winner.has_majority && !std::ranges::equal(winner.words, tile_in(prepared.golden->words, winner));
  });
}

void Tester::distrust_model(const Kernel& kernel) {
  if (distrusted_models_.contains(&kernel)) return;
  distrusted_models_.insert(&kernel);
  listener_(Note{Note::model_distrusted,
                 fmt::format("{}: the SMs agree with each other and not with the host's model of the tensor cores, so "
                             "they vote from now on; this is not a fault",
                             kernel.name),
                 kernel.name});
}

/// Whether the same SM is wrong again. A routine's tiles have no SM, so there any failure counts.
bool Tester::fails_again(Prepared& prepared, const Outcome& first, std::string_view phase) {
  const Outcome second = run_batch(prepared, kSecondVote, phase);
  listener_(Idle{});
  if (prepared.job.form->is_routine()) return second.failures > 0;
  for (uint32_t sm = 0; sm < kMaxSms; ++sm) {
    if (first.spread.sm_wrong_tiles[sm] > 0 && second.spread.sm_wrong_tiles[sm] > 0) return true;
  }
  return false;
}

Finding Tester::confirm_dissent(Prepared& again, Finding finding, std::string_view phase) {
  if (fails_again(again, finding.outcome, phase)) return finding;
  const std::vector<uint32_t> outvoted = sms_with_any(finding.outcome.spread.sm_wrong_tiles);
  return dismiss(again.job, Resolution::dissent, kOutvotedOnce, {outvoted.begin(), outvoted.end()});
}

void Tester::flag(const Job& trial) { listener_(Flagged{record_of(trial)}); }

Finding Tester::dismiss(const Job& job, Resolution resolution, const char* why,
                        const std::set<uint32_t>& outvoted_sms) {
  listener_(Dismissal{resolution, fmt::format("in {}, {}", job.kernel->name, why), outvoted_sms});
  return {};
}

/// The device's copy of the golden, or its comparison, was wrong.
Finding Tester::dismiss_right_tile(Prepared& prepared) {
  if (!prepared.job.compares_sms()) prepared.expected = Expected::nothing_yet;
  return dismiss(prepared.job, Resolution::unresolved, "the GPU flagged a tile that the host finds right");
}

void Tester::test_comparison(const Prepared& model) {
  if (model.job.data == Data::cached && votes(model.job) && model.golden->elected.empty()) return;
  Job job = model.job;
  job.fault = Fault{.kind = FaultKind::bitflip};
  Prepared planted = prepare_like(model, job);
  // Two trials, since a GEMM's digest ignores one bit: the sign of a zero.
  const Outcome outcome = run_batch(planted, {std::chrono::seconds(1), 2}, "self_test");
  listener_(Idle{});
  if (outcome.failures == 0) {
    throw DeviceError(fmt::format("the comparison missed an error planted in {}", job.kernel->name),
                      DeviceError::Cause::comparison);
  }
}

}  // namespace gpusoak
