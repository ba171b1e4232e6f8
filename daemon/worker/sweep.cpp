#include "daemon/worker/sweep.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "daemon/worker/roster.h"
#include "kernels/plan/launch_space.h"

namespace gpusoak {
namespace {

/// A condition is called needed only if this many trials without it all passed.
constexpr uint64_t kLeastTrials = 100;
constexpr size_t kCellsWithoutPoison = 24;

uint32_t warps_per_block(const Launch& launch) { return (launch.block + 31) / 32; }

struct Condition {
  const char* code;
  const char* text;
  bool (*holds)(const Launch&);
};

/// Each implies those after it, so only the first that is needed is worth saying.
constexpr Condition kParallelism[] = {
    {"more_than_one_block_per_sm", "more than one block per SM", [](const Launch& l) { return l.blocks_per_sm > 1; }},
    {"more_than_one_block", "more than one block", [](const Launch& l) { return l.grid > 1; }},
    {"more_than_one_warp", "more than one warp", [](const Launch& l) { return l.grid * warps_per_block(l) > 1; }},
};
constexpr Condition kWideBlock = {"more_than_one_warp_per_block", "more than one warp in a block",
                                  [](const Launch& l) { return warps_per_block(l) > 1; }};

template <class Holds>
std::optional<Dependence> needed(std::span<const Cell> cells, const std::string& code, const std::string& text,
                                 Holds holds) {
  Tally with;
  Tally without;
  for (const Cell& cell : cells) (holds(cell.job) ? with : without) += cell.tally;
  if (without.failures > 0 || without.trials < kLeastTrials ||
      chance_of_all_on_one_side(with, without.trials) >= kBlameLevel)
    return std::nullopt;
  return Dependence{code, fmt::format("needs {}: {} of {} trials failed with that, and 0 of {} without", text,
                                      with.failures, with.trials, without.trials)};
}

std::optional<Dependence> needed(std::span<const Cell> cells, const Condition& condition) {
  return needed(cells, condition.code, condition.text, [&](const Job& job) { return condition.holds(job.launch); });
}

std::vector<Cell> plan_cells(const Device& device, const Subject& subject) {
  const uint32_t sms = device.card().sm_count;
  std::vector<Cell> cells;
  const auto add = [&](const Wish& wish) {
    const Job job = fit(device, *subject.kernel, *subject.form, wish);
    const auto same = [&](const Cell& cell) {
      return cell.job.problem == job.problem && cell.job.launch == job.launch;
    };
    if (std::ranges::none_of(cells, same)) cells.push_back({job});
    return job.launch.blocks_per_sm;
  };
  for (const uint32_t variant : cached_variants(device.card(), *subject.kernel)) {
    for (const uint32_t block : {1, 32, 33, 64, 128, 256, 512, 1024}) {
      for (const uint32_t grid : {1U, 2U, sms, sms + 1}) add({variant, grid, block});
      for (const uint32_t blocks_per_sm : {1U, 2U, 4U, Wish::kAsManyAsFit})
        add({variant, 8 * sms, block, blocks_per_sm});
    }
  }
  return cells;
}

/// By default, slow launches get fewer trials.
Tally measure(CheckEngine& engine, const Job& job, const SweepOrder& order) {
  const TrialRecord trial = engine.with_data(job);
  return repeat(order.trials, {std::chrono::milliseconds(100), 200},
                [&](const Budget& budget) { return engine.test(trial, {budget}); });
}

Tally rerun_without_poison(CheckEngine& engine, std::vector<Cell> cells, const SweepOrder& order) {
  std::erase_if(cells, [](const Cell& cell) { return cell.tally.failures == 0; });
  Tally tally;
  for (size_t i = 0; i < cells.size(); i += (cells.size() + kCellsWithoutPoison - 1) / kCellsWithoutPoison) {
    cells[i].job.launch.poison_shared = false;
    tally += measure(engine, cells[i].job, order);
  }
  return tally;
}

/// Of the kernel alone, without poison and comparison.
double one_block_slowdown(Device& device, Job job) {
  const auto seconds = [&] {
    const std::unique_ptr<Batch> batch = device.prepare(job);
    double least = batch->sample().launch_seconds;
    for (int i = 0; i < 4; ++i) least = std::min(least, batch->sample().launch_seconds);
    return least;
  };
  const double as_launched = seconds();
  job.launch.blocks_per_sm = 1;
  return seconds() / as_launched;
}

Subject runnable_subject(const Card& card, const SubjectName& name, bool allow_faults) {
  const Roster roster = make_roster(card, {&name, 1});
  if (!roster.subjects.empty()) return roster.subjects.front();
  if (!roster.faulting.empty()) {
    if (allow_faults) return roster.faulting.front();
    throw UsageError(name.text() + " faults on this card and raises an Xid; add --allow-faults to run it");
  }
  const auto& lacking = roster.ready.lacking;
  throw Refusal(ExitCode::inconclusive, name.text() + (lacking.empty() ? " isn't applicable to this card"
                                                                       : " needs " + lacking.begin()->second));
}

}  // namespace

std::vector<Dependence> needs_of(std::span<const Cell> cells) {
  std::vector<Dependence> needs;
  const std::optional<Cell> smallest = smallest_failing(cells);
  if (!smallest) return needs;
  for (const Condition& condition : kParallelism) {
    if (auto found = needed(cells, condition); found && needs.empty()) needs.push_back(*found);
  }
  if (auto found = needed(cells, kWideBlock)) needs.push_back(*found);

  const uint32_t variant = smallest->job.problem.variant;
  const std::string text = fmt::format("the variant {} or a later one", smallest->job.variant().name);
  if (auto found =
          needed(cells, "larger_problem", text, [&](const Job& job) { return job.problem.variant >= variant; }))
    needs.push_back(*found);
  return needs;
}

std::optional<Cell> smallest_failing(std::span<const Cell> cells) {
  const auto size = [](const Cell& cell) {
    const Launch& launch = cell.job.launch;
    return std::tuple(cell.tally.failures == 0, cell.job.problem.variant, uint64_t{launch.grid} * launch.block,
                      launch.blocks_per_sm);
  };
  const auto least = std::ranges::min_element(cells, {}, size);
  return least == cells.end() || least->tally.failures == 0 ? std::nullopt : std::optional(*least);
}

std::vector<Job> largest_failing(std::span<const Cell> cells) {
  const auto size = [](const Job& job) { return std::pair(job.launch.grid, job.launch.blocks_per_sm); };
  std::map<uint32_t, Job> by_block;
  for (const auto& [job, tally] : cells) {
    if (tally.failures == 0) continue;
    Job& largest = by_block.try_emplace(job.launch.block, job).first->second;
    if (size(job) > size(largest)) largest = job;
  }
  std::vector<Job> jobs;
  jobs.reserve(by_block.size());
  for (const auto& [block, job] : by_block) jobs.push_back(job);
  return jobs;
}

Sweep sweep_kernel(CheckEngine& engine, const SweepOrder& order, bool allow_faults) {
  Device& device = engine.tester().device();
  const Subject subject = runnable_subject(device.card(), order.subject, allow_faults);
  Sweep sweep{plan_cells(device, subject)};
  for (Cell& cell : sweep.cells) cell.tally = measure(engine, cell.job, order);
  sweep.needs = needs_of(sweep.cells);
  sweep.smallest_failing = smallest_failing(sweep.cells);
  if (!sweep.smallest_failing || !subject.form->is_tiled() || device.card().simulated) return sweep;
  sweep.without_poison = rerun_without_poison(engine, sweep.cells, order);
  if (!sweep.needs.empty() && sweep.needs.front().code == kParallelism[0].code) {
    // One large block can keep an SM as busy as several small ones, so no single figure gives the cost.
    for (const Job& job : largest_failing(sweep.cells))
      sweep.one_block_costs.push_back({job.launch, one_block_slowdown(device, job)});
  }
  return sweep;
}

}  // namespace gpusoak
