// A sweep's conclusions follow from its counts. Every case here uses the same correct kernel, so no name can help.
#include "daemon/worker/sweep.h"

#include "tests/unit/support.h"

namespace gpusoak {
namespace {

std::vector<Cell> cells_failing_where(bool (*fails)(const Launch&), uint64_t failures = 50) {
  const Kernel& kernel = *find_kernel("rmsd");
  std::vector<Cell> cells;
  for (const uint32_t block : {1, 32, 33, 256}) {
    for (const auto& [grid, blocks_per_sm] : {std::pair(1U, 1U), {2U, 1U}, {1056U, 1U}, {1056U, 2U}}) {
      const Job job = fit(PaperDevice(), kernel, kernel.forms.front(), {0, grid, block, blocks_per_sm});
      cells.push_back({job, {200, fails(job.launch) ? failures : 0}});
    }
  }
  return cells;
}

std::string needs(const std::vector<Cell>& cells) {
  std::string codes;
  for (const Dependence& need : needs_of(cells)) codes += need.code + " ";
  return codes;
}

TEST(Sweep, ARowHasTheTrialsThatWereAskedForInShortBatchesHoweverLongTheyTake) {
  const auto seven_slow_trials = [](const Budget& budget) {
    EXPECT_LT(budget.time, std::chrono::seconds(1));
    return Result{.tally = {std::min(budget.trials, 7U), 1}, .device_seconds = 60};
  };
  EXPECT_EQ(repeat(100, {std::chrono::seconds(1), 20}, seven_slow_trials), Tally({100, 15}));
  EXPECT_EQ(repeat(std::nullopt, {std::chrono::seconds(1), 20}, seven_slow_trials), Tally({7, 1}));
}

TEST(Sweep, ARowEndsThoughEveryBatchIsThrownAway) {
  EXPECT_EQ(repeat(100, {std::chrono::seconds(1)}, [](const Budget&) { return Result(); }), Tally());
}

TEST(Sweep, NamesTheStrongestConditionThatEveryFailureMeets) {
  EXPECT_EQ(needs(cells_failing_where([](const Launch& l) { return l.blocks_per_sm > 1; })),
            "more_than_one_block_per_sm ");
  EXPECT_EQ(needs(cells_failing_where([](const Launch& l) { return l.grid > 1; })), "more_than_one_block ");
  EXPECT_EQ(needs(cells_failing_where([](const Launch& l) { return l.grid > 1 || l.block > 32; })),
            "more_than_one_warp ");
  EXPECT_EQ(needs(cells_failing_where([](const Launch& l) { return l.grid > 1 && l.block > 32; })),
            "more_than_one_block more_than_one_warp_per_block ");
}

TEST(Sweep, ConcludesNothingWithoutEvidence) {
  EXPECT_EQ(needs(cells_failing_where([](const Launch&) { return true; })), "");
  EXPECT_EQ(needs(cells_failing_where([](const Launch&) { return false; })), "");
  EXPECT_EQ(needs(cells_failing_where([](const Launch& l) { return l.blocks_per_sm > 1 && l.block == 33; }, 1)), "");
}

TEST(Sweep, FindsTheSmallestFailingLaunch) {
  const auto cells = cells_failing_where([](const Launch& l) { return l.grid > 2 || l.block > 32; });
  const Launch smallest = smallest_failing(cells).value_or(Cell()).job.launch;
  EXPECT_EQ(smallest.grid, 1);
  EXPECT_EQ(smallest.block, 33);
}

TEST(Sweep, TimesTheLargestFailingLaunchOfEachBlockSize) {
  const auto cells =
      cells_failing_where([](const Launch& l) { return l.block == 256 || (l.block == 33 && l.grid <= 2); });
  const std::vector<Job> jobs = largest_failing(cells);
  ASSERT_EQ(jobs.size(), 2);
  const auto shape = [](const Launch& l) { return std::tuple(l.grid, l.block, l.blocks_per_sm); };
  EXPECT_EQ(shape(jobs[0].launch), std::tuple(2U, 33U, 1U));
  EXPECT_EQ(shape(jobs[1].launch), std::tuple(1056U, 256U, 2U));
}

}  // namespace
}  // namespace gpusoak
