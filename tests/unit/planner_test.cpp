#include "kernels/plan/planner.h"

#include <cmath>
#include <numeric>
#include <set>

#include "daemon/worker/roster.h"
#include "tests/unit/support.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

/// The walk comes between the steps.
constexpr size_t kPlannedPhases = std::size(kPhaseNames) - 1;

std::vector<Subject> subjects_without(std::string_view prefix = "-") {
  std::vector<Subject> subjects;
  for (const Kernel& kernel : all_kernels()) {
    if (kernel.name.starts_with(prefix)) continue;
    for (const Form& form : kernel.forms) subjects.push_back({&kernel, &form});
  }
  return subjects;
}

Seconds time_of(const Step& step, double overrun = 1) {
  const Seconds batch = overrun * std::min<Seconds>(step.budget.time, 1s);
  return std::max(1.0, std::ceil(step.duration / (batch + step.rest))) * (batch + step.rest);
}

std::vector<Step> plan(const Device& device, uint64_t seed, bool full_power, size_t steps) {
  Planner planner(device, subjects_without(), seed, full_power ? std::optional<Seconds>(1min) : std::nullopt);
  std::vector<Step> planned(steps);
  TimeSpent spent;
  for (Step& step : planned) {
    step = planner.next(spent);
    spent.add(step.phase, time_of(step));
  }
  return planned;
}

struct BurnIn {
  Seconds longest_stretch{0};
  Seconds memory{0};
  Seconds walking{0};                    ///< alone or beside a job
  std::map<std::string, Seconds> light;  ///< by check, outside the hot phases
  std::set<Phase> phases;
  std::set<std::string> heaters;
  std::set<std::string> fresh;
  std::map<std::string, Seconds> first_rated;
};

BurnIn burn_in(std::vector<Subject> subjects, Seconds length, double overrun) {
  const PaperDevice device(70 * 1024 * kMiB);
  Planner planner(device, std::move(subjects), 1, length);
  BurnIn run;
  Seconds stretch{0};
  TimeSpent spent;
  // As in the worker, the next step is chosen while this one runs.
  for (Step next = planner.next(spent); spent.total() < length;) {
    const Step step = std::exchange(next, planner.next(spent));
    const Seconds time = time_of(step, overrun);
    spent.add(step.phase, time);
    run.phases.insert(step.phase);
    if (step.job.launch.stress == Stress::walk) run.walking += time;
    if (step.phase != Phase::heat && step.phase != Phase::sustained) run.light[step.job.kernel->name] += time;
    if (planner.owes_walk(step, spent)) {
      spent.add(Phase::walk, 200ms);
      run.walking += 200ms;
    }
    const bool unbroken = step.phase == Phase::sustained && step.rest == 0s && !step.allows_reruns();
    stretch = unbroken ? stretch + time : 0s;
    run.longest_stretch = std::max(run.longest_stretch, stretch);
    if (unbroken) run.heaters.insert(step.job.kernel->name);
    if (step.job.kernel->name == "memory") run.memory += time;
    if (step.phase == Phase::fresh) run.fresh.insert(step.job.kernel->name);
    if (step.rated_after) run.first_rated.try_emplace(step.job.kernel->name, spent.total());
  }
  return run;
}

bool same_jobs(const std::vector<Step>& a, const std::vector<Step>& b) {
  return std::ranges::equal(a, b, [](const Step& x, const Step& y) {
    return x.job.form == y.job.form && x.job.problem == y.job.problem && x.job.launch == y.job.launch;
  });
}

TEST(Planner, IsAFunctionOfItsSeed) {
  const PaperDevice device;
  EXPECT_TRUE(same_jobs(plan(device, 1, true, 2000), plan(device, 1, true, 2000)));
  EXPECT_FALSE(same_jobs(plan(device, 1, true, 2000), plan(device, 2, true, 2000)));
}

TEST(Planner, EveryJobFitsTheBuffersAndItsKernel) {
  for (const uint64_t workspace : {kLeastWorkspace, 270 * 1024 * kMiB}) {
    for (const Step& step : plan(PaperDevice(workspace), 3, true, 20'000)) {
      const Job& job = step.job;
      const Shape shape = job.shape();
      const uint64_t tile_bytes = shape.tile_words * sizeof(Word);
      SCOPED_TRACE(job.kernel->name);
      ASSERT_LE(job.slots(), kMaxSlots);
      ASSERT_LE(job.slots() * tile_bytes, kOutputBytes);
      ASSERT_LE(shape.tiles * tile_bytes, kMaxGoldenBytes);
      ASSERT_LE(tile_bytes, kMaxTileBytes);
      ASSERT_LE(shape.workspace_bytes + job.slots() * shape.workspace_bytes_per_slot, workspace);
      ASSERT_TRUE(job.data == Data::cached ? job.variant().runs_cached() : job.variant().runs_fresh(*job.form));
      ASSERT_EQ(job.launch.grid % job.form->cluster(), 0);
      if (!job.form->is_tiled()) continue;
      const auto [least, most, multiple] = std::get<Tiled>(job.form->code).blocks;
      ASSERT_TRUE(least <= job.launch.block && job.launch.block <= most && job.launch.block % multiple == 0);
      ASSERT_EQ(std::gcd(job.frame().thread_stride, job.launch.block), 1);
      ASSERT_TRUE(shape.slots > 0 || shape.tiles % 11 != 0) << "see Frame::slot_of";
    }
  }
}

TEST(Planner, TheEdgesComeBeforeAnySample) {
  std::set<uint32_t> grids;
  std::set<uint32_t> blocks;
  std::set<uint32_t> occupancies;
  for (const Step& step : plan(PaperDevice(), 1, false, 2000)) {
    if (step.phase == Phase::sweep) break;
    if (step.job.kernel->name != "rmsd") continue;
    grids.insert(step.job.launch.grid);
    blocks.insert(step.job.launch.block);
    occupancies.insert(step.job.launch.blocks_per_sm);
  }
  EXPECT_TRUE(std::ranges::includes(grids, std::set{1U, 131U, 132U, 265U, 8448U}));
  EXPECT_TRUE(std::ranges::includes(blocks, std::set{1U, 32U, 33U, 1024U}));
  EXPECT_TRUE(std::ranges::includes(occupancies, std::set{1U, 2U, 32U}));
}

TEST(Planner, OnlyABurnInHeatsTheCard) {
  for (const bool full_power : {false, true}) {
    std::set<Phase> phases;
    std::set<int64_t> rests;
    for (const Step& step : plan(PaperDevice(), 1, full_power, 2000)) {
      phases.insert(step.phase);
      rests.insert(step.rest.count());
    }
    EXPECT_EQ(phases.size(), full_power ? kPlannedPhases : 5);
    EXPECT_EQ(rests.size(), full_power ? 5 : 1);
  }
}

TEST(Planner, ALongBurnInGivesAThirdToUnbrokenHeatAndATenthToMemory) {
  for (const Seconds length : {5min, 8min, 60min, 1440min}) {
    for (const double overrun : {1.0, 1.5, 3.0}) {
      const BurnIn run = burn_in(subjects_without(), length, overrun);
      EXPECT_GE(run.longest_stretch / length, 1.0 / 3) << length.count();
      EXPECT_LT(run.longest_stretch / length, 0.37) << length.count();
      EXPECT_GE(run.memory / length, 0.1) << length.count();
    }
  }
}

TEST(Planner, HeatAndMemoryLeaveTimeForEveryOtherPhaseThoughStepsOverrun) {
  EXPECT_EQ(burn_in(subjects_without(), 8min, 1).phases.size(), kPlannedPhases);
  EXPECT_EQ(burn_in(subjects_without(), 30min, 3).phases.size(), kPlannedPhases);
}

TEST(Planner, AFiveMinuteBurnInHasEverySpeedBeforeCapsulesTakeItsLastPart) {
  const BurnIn run = burn_in(subjects_without(), 5min, 1.5);
  EXPECT_EQ(run.first_rated.size(), burn_in(subjects_without(), 60min, 1).first_rated.size());
  EXPECT_TRUE(run.first_rated.contains("gemm_bf16"));
  for (const auto& [kernel, time] : run.first_rated) EXPECT_LT(time / 5min, 0.7) << kernel;
}

TEST(Planner, GpusoaksOwnKernelsHeatACardWithoutTheLibrary) {
  EXPECT_TRUE(burn_in(subjects_without("gemm_"), 5min, 1).heaters.contains("wgmma_bf16"));
  std::vector<Subject> before_hopper = subjects_without("gemm_");
  std::erase_if(before_hopper, [](const Subject& subject) { return !subject.kernel->applies(80); });
  const BurnIn run = burn_in(before_hopper, 5min, 1);
  EXPECT_TRUE(run.heaters.contains("mma_bf16"));
  EXPECT_GE(run.longest_stretch, 100s);
}

TEST(Planner, EveryTiledCheckGetsFreshTrialsEvenInAShortBurnIn) {
  const BurnIn run = burn_in(subjects_without(), 90s, 1);
  for (const Kernel& kernel : all_kernels()) {
    EXPECT_TRUE(!kernel.forms.front().is_tiled() || run.fresh.contains(kernel.name)) << kernel.name;
  }
}

TEST(Planner, TheWalkRunsForMostOfABurnInAndLeavesEveryOtherCheckHalfOfItsTime) {
  std::vector<Subject> without_rows = subjects_without();
  std::erase_if(without_rows, [](const Subject& subject) { return !rows_of(subject.kernel->name, 90).empty(); });
  for (const Seconds length : {5min, 60min}) {
    const BurnIn run = burn_in(subjects_without(), length, 1);
    const BurnIn alone = burn_in(without_rows, length, 1);
    EXPECT_GT(run.walking / length, 0.75);
    EXPECT_EQ(alone.walking, 0s);
    Seconds kept{0};
    Seconds before{0};
    for (const auto& [check, time] : alone.light) {
      kept += run.light.at(check);
      before += time;
    }
    EXPECT_GT(kept / before, 0.5) << length.count();
  }
}

TEST(Planner, WhereNoHotJobLeavesRoomTheWalkTakesTurnsWithTheOtherChecks) {
  const BurnIn run = burn_in(subjects_without("wgmma_"), 60min, 1);
  EXPECT_GT((run.walking - run.memory) / 60min, 0.08);
  EXPECT_GE(run.longest_stretch / 60min, 1.0 / 3);
}

TEST(Planner, TheWalkWaitsForTheCoverAndThenCatchesUp) {
  const PaperDevice device;
  const Planner planner(device, subjects_without(), 1, std::nullopt);
  TimeSpent spent;
  spent.add(Phase::cover, 2s);
  EXPECT_FALSE(planner.owes_walk({.phase = Phase::cover}, spent));
  spent.add(Phase::walk, 1500ms);
  EXPECT_TRUE(planner.owes_walk({.phase = Phase::edges}, spent));
  spent.add(Phase::walk, 200ms);
  EXPECT_FALSE(planner.owes_walk({.phase = Phase::edges}, spent));
}

TEST(Planner, ShortGapsAddUpToTheStepsOfOneLongRun) {
  const PaperDevice device;
  const std::vector<Step> unbroken = plan(device, 1, false, 3000);
  const auto after_cover = std::ranges::find(unbroken, Phase::edges, &Step::phase);
  Resumption resumption;
  for (auto expected = after_cover; expected < unbroken.end() - 100;) {
    Planner planner(device, subjects_without(), 1, std::nullopt, resumption);
    for (auto step = unbroken.begin(); step < after_cover; ++step) ASSERT_EQ(planner.next({}).phase, Phase::cover);
    for (int taken = 0; taken < 97; ++taken, ++expected) {
      const Step step = planner.next({});
      ASSERT_EQ(std::pair(step.phase, step.job.kernel), std::pair(expected->phase, expected->job.kernel));
      resumption.position = step.position;
    }
  }
  EXPECT_GT(resumption.position.cycle, 2);
}

TEST(Planner, GapsThatAreShorterThanACoverStillReachEveryCheck) {
  const PaperDevice device;
  const std::vector<Subject> subjects = subjects_without();
  Resumption resumption;
  double time = 0;
  for (size_t gap = 0; gap < all_kernels().size(); ++gap) {
    Planner planner(device, subjects, 1, std::nullopt, resumption);
    for (int taken = 0; taken < 3; ++taken) {
      const Job job = planner.next({}).job;
      if (job.data == Data::cached) resumption.covered_at[job.kernel->name] = ++time;
    }
  }
  EXPECT_EQ(resumption.covered_at.size(), all_kernels().size());
  EXPECT_TRUE(resumption.covered_at.contains("memory"));
}

TEST(Roster, AShortAllocationRunsOnlyWhereRoundingCoversIt) {
  const std::vector<SubjectName> bugs = {{"stencil", "short_allocation"}, {"stencil", "out_of_bounds"}};
  for (const auto& [unit, faulting] : {std::pair(128U, 1), {256U, 1}, {64U, 2}, {1U, 2}}) {
    EXPECT_EQ(make_roster({.architecture = 90, .shared_unit = unit}, bugs).faulting.size(), faulting) << unit;
  }
}

TEST(Roster, LeavesOutWhatACardLacks) {
  const std::vector<SubjectName> checks = {{"mma_fp16"}, {"mma_bf16"}, {"mma_fp8"}, {"wgmma_bf16"}};
  EXPECT_EQ(make_roster({.simulated = true, .architecture = 75}, checks).subjects.size(), 1);
  EXPECT_EQ(make_roster({.simulated = true, .architecture = 80}, checks).subjects.size(), 2);
  EXPECT_EQ(make_roster({.simulated = true, .architecture = 90}, checks).subjects.size(), 4);
  EXPECT_EQ(make_roster({.simulated = true, .architecture = 100}, checks).subjects.size(), 3);
}

}  // namespace
}  // namespace gpusoak
