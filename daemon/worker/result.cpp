#include "daemon/worker/result.h"

#include <algorithm>
#include <bitset>
#include <cmath>

#include "daemon/worker/mismatch.h"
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

std::string sms_text(std::span<const uint32_t> sms) {
  std::bitset<kMaxSms> set;
  for (const uint32_t sm : sms) set.set(sm);
  std::string text = set.to_string();
  return text.erase(0, text.find('1'));
}

Evidence evidence_of(const Job& job, const Outcome& outcome) {
  const Spread& spread = outcome.spread;
  Evidence evidence{.failures = outcome.failures};
  if (!outcome.first_wrong) return evidence;
  evidence.by_sm = Concentration::of(spread.sm_wrong_tiles, spread.sm_tiles);

  const Frame frame = job.frame();
  evidence.data = {job.variant().name, seed_text(job.problem.seed), job.problem.extent};
  if (job.data == Data::cached && frame.slots >= frame.tiles) {
    std::array<uint32_t, Spread::kTileClasses> exposure{};
    for (uint32_t tile = 0; tile < frame.tiles; ++tile) ++exposure[tile % exposure.size()];
    evidence.data.by_tile = Concentration::of(spread.wrong_by_tile, exposure);
  }

  const uint64_t slot_bytes =
      job.form->fills_workspace() ? job.shape().workspace_bytes_per_slot : frame.tile_words * sizeof(Word);
  evidence.address = {outcome.first_wrong->slot * slot_bytes, spread.wrong_elsewhere == 0, frame.slots,
                      -std::log(frame.slots) * outcome.failures};
  return evidence;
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
  if (outcome.stated_speed) {
    result.throughput = result.covers ? *outcome.stated_speed : 0;
  } else if (rated && outcome.device_seconds > 0) {
    result.throughput = job.work_per_trial() * outcome.trials / outcome.device_seconds;
  }
  if (job.form->is_reproducer()) return result;
  result.sms = sms_text(sms_with_any(outcome.spread.sm_tiles));
  result.evidence = evidence_of(job, outcome);
  // An algorithm whose order of summation isn't fixed would fail with any SMs closed.
  if (job.kernel->library && result.mismatch && !result.mismatch->like_rounding)
    result.evidence.search = {result.trial, card.sm_count};
  return result;
}

}  // namespace gpusoak
