// Plants each kind of data fault in each check, and sees whether the whole path to a confirmed mismatch catches it.
#include <algorithm>

#include "daemon/commands/commands.h"
#include "daemon/commands/output.h"
#include "daemon/commands/workbench.h"
#include "daemon/common/text.h"
#include "daemon/report/report.h"
#include "daemon/report/summary.h"
#include "daemon/worker/roster.h"
#include "kernels/plan/launch_space.h"

namespace gpusoak {
namespace {

constexpr FaultKind kDataFaults[] = {FaultKind::bitflip, FaultKind::nan, FaultKind::stuck, FaultKind::dropped};
constexpr Budget kOneTrial{std::chrono::seconds(1), 1};
/// Per check and kind of fault. Each is a trial of its own, and has to be caught by itself.
constexpr uint32_t kPlantings = 3;

struct Score {
  uint32_t planted = 0;
  uint32_t caught = 0;
  uint64_t trials = 0;
};

/// A vote counts only if the same SM dissents again, so there the fault has to stay on one: any that had tiles.
uint32_t sm_to_plant_on(const Job& job, const Spread& spread) {
  if (!votes(job)) return kNoSm;
  return static_cast<uint32_t>(std::ranges::max_element(spread.sm_tiles) - std::begin(spread.sm_tiles));
}

Score plant_faults(Tester& tester, const Prepared& clean, const Fault& fault) {
  Job job = clean.job;
  job.fault = fault;
  Prepared prepared = tester.prepare_like(clean, job);
  Score score;
  for (; score.planted < kPlantings; ++score.planted) {
    const Finding finding = tester.run(prepared, kOneTrial);
    score.caught += finding.mismatch && finding.outcome.planted > 0 ? 1 : 0;
    score.trials += finding.outcome.trials;
  }
  return score;
}

}  // namespace

ExitCode selftest(const Config& config) {
  std::vector<SubjectName> checks = selected_subjects(config);
  std::erase_if(checks, [](const SubjectName& name) { return !name.bug.empty(); });
  if (config.injected()) throw UsageError("selftest plants its own faults; leave out --inject");
  Workbench bench(config);
  const Roster roster = make_roster(bench.card(), checks);

  Json results = Json::array();
  Rows rows{{"Check", "bitflip", "nan", "stuck", "dropped", "Trials"}};
  Score total;
  for (const auto& [kernel, form] : roster.subjects) {
    if (form != &kernel->forms.front()) continue;
    // Without a clean trial first, a check that always fails would catch everything.
    Prepared clean = bench.tester().prepare(full_waves(bench.tester().device(), *kernel, *form, 0, 1));
    const Finding unplanted = bench.tester().run(clean, kOneTrial);
    if (unplanted.mismatch) {
      throw Refusal(ExitCode::gpu_failed, fmt::format("GPU {} got {} wrong with no fault planted; run a burn-in",
                                                      bench.gpu().index, kernel->name));
    }
    std::vector<std::string>& row = rows.emplace_back(1, std::string(kernel->name));
    const uint32_t sm = sm_to_plant_on(clean.job, unplanted.outcome.spread);
    uint64_t trials = 0;
    for (const FaultKind kind : kDataFaults) {
      const Score score = plant_faults(bench.tester(), clean, {.kind = kind, .sm = sm});
      results.push_back({{"kernel", kernel->name},
                         {"fault", kFaultNames[static_cast<int>(kind)]},
                         {"planted", score.planted},
                         {"caught", score.caught},
                         {"trials", score.trials}});
      row.push_back(fmt::format("{}/{}{}", score.caught, score.planted, score.caught < score.planted ? " MISSED" : ""));
      total = {total.planted + score.planted, total.caught + score.caught, total.trials + score.trials};
      trials += score.trials;
    }
    row.push_back(std::to_string(trials));
  }

  Json document = bench.heading();
  document.update({{"planted", total.planted},
                   {"caught", total.caught},
                   {"trials", total.trials},
                   {"results", results},
                   {"not_run", roster.ready.lacking}});
  std::string text =
      table_text(rows) + fmt::format("\nCaught {} of {} planted faults in {} trials, on GPU {}{}.\n", total.caught,
                                     total.planted, total.trials, bench.gpu().index, mode_tag(document));
  for (const auto& [check, need] : roster.ready.lacking)
    text += printable(fmt::format("Not run: {} needs {}", check, need)) + "\n";
  print(config, document, text);
  if (total.caught < total.planted) return ExitCode::internal;
  return total.planted > 0 && roster.ready.lacking.empty() ? ExitCode::pass : ExitCode::inconclusive;
}

}  // namespace gpusoak
