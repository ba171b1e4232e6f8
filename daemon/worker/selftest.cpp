#include "daemon/worker/selftest.h"

#include <algorithm>

#include "daemon/support/log.h"
#include "daemon/worker/link_worker.h"
#include "daemon/worker/result.h"
#include "daemon/worker/roster.h"
#include "daemon/worker/walk_tester.h"
#include "kernels/plan/launch_space.h"

namespace gpusoak {
namespace {

constexpr Budget kOneTrial{std::chrono::seconds(1), 1};
/// Per check and kind of fault. Each is a trial of its own, and has to be caught by itself.
constexpr uint32_t kCachedPlantings = 3;
constexpr uint32_t kFreshPlantings = 1;

/// A vote counts only if the same SM dissents again, so there the fault has to stay on one: any that had tiles.
uint32_t sm_to_plant_on(Tester& tester, const Job& job, const Spread& spread) {
  if (!tester.votes(job)) return kNoSm;
  return static_cast<uint32_t>(std::ranges::max_element(spread.sm_tiles) - std::begin(spread.sm_tiles));
}

void plant_faults(Tester& tester, const Job& job, uint32_t plantings, Scores& scores) {
  Prepared clean = tester.prepare(job);
  const Finding unplanted = tester.run_and_idle(clean, kOneTrial);
  // A library algorithm that has just been set aside judges nothing.
  if (unplanted.mismatch && unplanted.mismatch->like_rounding) return;
  if (unplanted.mismatch) refuse_unplanted(job.kernel->name);
  if (job.data == Data::fresh && unplanted.outcome.trials == 0) return;
  Job faulty = clean.job;
  std::optional<Prepared> prepared;
  const auto run = [&](FaultKind kind) {
    faulty.fault = Fault{.kind = kind, .sm = sm_to_plant_on(tester, job, unplanted.outcome.spread)};
    if (!prepared || prepared->job.fault != faulty.fault) prepared = tester.prepare_like(clean, faulty);
    return result_of(tester.device().card(), faulty, tester.run_and_idle(*prepared, kOneTrial), false);
  };
  score_faults(plantings, run, scores);
}

/// In a short leg of the check's first instruction.
void plant_in_walk(const Tester& tester, RowId row, Scores& scores) {
  const Card& card = tester.device().card();
  WalkTester clean(open_walker(card), card, {{}, 0}, Seconds(0), tester.listener());
  clean.start({{row}}, Seconds(0), "self_test");
  const Stint stint = clean.finish([&](const Result& /*mismatch*/) { refuse_unplanted(check_name(row_of(row))); });
  const auto run = [&](FaultKind kind) {
    const Injection injection{.fault = {.kind = kind, .sm = stint.sms.back()}, .instruction = row_of(row).name};
    const auto step = static_cast<uint64_t>(kind);
    WalkTester planted(open_walker(card), card, {{injection}, step}, Seconds(0), tester.listener());
    Result result = planted.test({row, step, 2}, "self_test");
    result.tally.trials = 1;
    return result;
  };
  if (!stint.sms.empty()) score_faults(1, run, scores);
}

Scores score_check(Tester& tester, const Kernel& kernel, const Form& form) {
  const Device& device = tester.device();
  Scores scores;
  plant_faults(tester, full_waves(device, kernel, form, 0, 1), kCachedPlantings, scores);
  try {
    const std::vector<Job> fresh = fresh_jobs(device, kernel, form);
    if (!fresh.empty()) plant_faults(tester, fresh.front(), kFreshPlantings, scores);
  } catch (const UnsupportedJob& error) {
    log::warning("skipped the fresh trials of {}: {}", kernel.name, error.what());
  }
  if (const auto rows = rows_of(kernel.name, device.card().architecture); !rows.empty())
    plant_in_walk(tester, rows.front(), scores);
  return scores;
}

}  // namespace

Selftest selftest_checks(Tester& tester, const SelftestOrder& order, const Assignment& assignment) {
  const Roster roster = make_roster(tester.device().card(), order.checks);
  Selftest selftest{.lacking = roster.ready.lacking};
  for (const auto& [kernel, form] : roster.subjects) {
    if (form == &kernel->forms.front()) selftest.scores[kernel->name] = score_check(tester, *kernel, *form);
  }
  if (order.link_checks.empty()) return selftest;
  const std::unique_ptr<Links> links =
      assignment.simulated ? open_simulated_links({{}}) : open_cuda_links({&assignment.uuid, 1});
  for (const LinkCheck check : order.link_checks) {
    tester.listener()(Running{{.kernel = name_of(check)}, "links"});
    selftest.scores[name_of(check)] = score_link_check(*links, check, assignment.plan_seed);
  }
  return selftest;
}

}  // namespace gpusoak
