#include "daemon/worker/result.h"

#include <algorithm>
#include <bitset>

#include "kernels/core/majority.h"

namespace gpusoak {
namespace {

/// Only a cached trial has the host's word on all of its output.
bool covers(const Card& card, const Job& job, const Outcome& outcome) {
  const Shape shape = job.shape();
  return job.data == Data::cached && shape.sms_filled >= card.sm_count &&
         outcome.trials >= (job.form->fills_workspace() ? shape.tiles : 1);
}

FreshOperations fresh_operations(const Card& card, const Job& job, const Outcome& outcome) {
  if (job.data != Data::fresh || outcome.failures > 0) return {};
  const Shape shape = job.shape();
  const double per_tile = shape.results_per_slot > 0 ? shape.results_per_slot : shape.tile_words;
  if (!job.compares_sms()) return {.total = per_tile * outcome.trials};

  uint32_t sms = 0;
  uint32_t fewest = outcome.trials;
  double tiles = 0;
  for (const uint32_t computed : outcome.spread.sm_tiles) {
    if (computed == 0) continue;
    ++sms;
    // A second block of one trial on the same SM only repeats its operands.
    tiles += std::min(computed, outcome.trials);
    fewest = std::min(fewest, computed);
  }
  if (sms < kLeastVoters) return {};
  return {per_tile * tiles, sms >= card.sm_count ? per_tile * fewest : 0};
}

}  // namespace

double simulated_throughput(const Job& job) {
  const Kernel& kernel = *job.kernel;
  bool is_heavy = false;
  for (Problem problem{.extent = job.problem.extent}; problem.variant < kernel.variants.size(); ++problem.variant)
    is_heavy |= kernel.shape(problem).work_per_slot > 0;
  if (!is_heavy || job.form->is_reproducer()) return 0;
  if (kernel.load.unit == WorkUnit::bytes) return kernel.name == "pcie" ? 45e9 : 2.8e12;
  return kernel.load.heat == Heat::power_limit ? 700e12 : 62e12;
}

Result result_of(const Card& card, const Job& job, const Finding& finding, bool rated) {
  const Outcome& outcome = finding.outcome;
  Result result{.trial = record_of(job),
                .tally = finding.tally(),
                .planted = outcome.planted,
                .device_seconds = outcome.device_seconds,
                .covers = covers(card, job, outcome),
                .mismatch = finding.mismatch,
                .fresh = fresh_operations(card, job, outcome)};
  if (rated && outcome.device_seconds > 0)
    result.throughput = job.work_per_trial() * outcome.trials / outcome.device_seconds;
  if (job.form->is_reproducer()) return result;
  std::bitset<kMaxSms> sms;
  for (uint32_t sm = 0; sm < kMaxSms; ++sm) {
    sms[sm] = outcome.spread.sm_tiles[sm] > 0;
    if (outcome.spread.sm_wrong_tiles[sm] > 0) result.wrong_tiles_by_sm[sm] = outcome.spread.sm_wrong_tiles[sm];
  }
  result.sms = sms.to_string();
  result.sms.erase(0, result.sms.find('1'));
  return result;
}

}  // namespace gpusoak
