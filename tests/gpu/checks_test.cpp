// Correct code never fails on a healthy card.
#include "daemon/worker/result.h"
#include "kernels/gemm/gemm.h"
#include "tests/gpu/fixture.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

class Checks : public OnGpu {
 protected:
  static Outcome run_clean(const Job& job, const Budget& budget) {
    const Finding finding = run(job, budget);
    EXPECT_GT(finding.outcome.trials, 0);
    EXPECT_EQ(finding.outcome.failures, 0)
        << job.kernel->name << ":" << job.form->name << " " << launch_text(record_of(job));
    return finding.outcome;
  }
};

TEST_F(Checks, EveryTiledCheckReachesEverySm) {
  for (const auto& [kernel, form] : every_check()) {
    if (!form->is_tiled()) continue;
    const Outcome outcome = run_clean(full_waves(device(), *kernel, *form, 0, 1), {5ms});
    EXPECT_EQ(std::ranges::count_if(outcome.spread.sm_tiles, [](uint32_t tiles) { return tiles > 0; }), sms())
        << kernel->name;
  }
}

TEST_F(Checks, NoneFailsAtItsEdgesOrAtRandomLaunches) {
  Dice dice(1);
  for (const auto& [kernel, form] : every_check()) {
    const size_t edges = form->is_routine() ? cached_variants(device().card(), *kernel).size() : kEdgeCount;
    for (uint32_t edge = 0; edge < edges; ++edge) run_clean(edge_job(device(), *kernel, *form, edge), {5ms});
    for (int i = 0; i < 6; ++i) run_clean(random_job(device(), *kernel, *form, dice), {5ms});
  }
}

TEST_F(Checks, FreshTrialsReachEverySmAndTheHostAgreesWithThem) {
  for (const auto& [kernel, form] : every_check()) {
    for (const uint32_t variant : fresh_variants(device().card(), *kernel, *form)) {
      Job job = fresh_job(device(), *kernel, *form, variant);
      SCOPED_TRACE(kernel->name + " " + launch_text(record_of(job)));
      job.problem.seed = mix(variant);
      Prepared prepared = tester().prepare_exact(job);
      const Finding finding = tester().run(prepared, {10ms});
      const FreshOperations fresh = result_of(device().card(), job, finding, false).fresh;
      EXPECT_FALSE(finding.mismatch);
      EXPECT_GT(form->is_tiled() ? fresh.per_sm : fresh.total, 0);
    }
  }
}

TEST_F(Checks, BlockScaledProductsAreExactWithEveryAlgorithm) {
  const auto [kernel, form] = subject({"gemm_fp8"});
  std::vector<uint32_t> variants = cached_variants(device().card(), *kernel);
  std::erase_if(variants,
                [](uint32_t variant) { return gemm_for(GemmType::fp8, variant).scales == BlockScales::none; });
  if (variants.empty()) GTEST_SKIP() << "needs a Hopper card and cuBLASLt 12.9";
  for (const uint32_t variant : variants) {
    Job job = fit(device(), *kernel, *form, {variant});
    for (job.launch.algorithm = 0; job.launch.algorithm < kAlgorithms; ++job.launch.algorithm) run_clean(job, {5ms});
    job.fault = Fault{.kind = FaultKind::nan};
    EXPECT_TRUE(run(job, {.trials = 1}).mismatch);
  }
}

TEST_F(Checks, TheQuickestNeverFailsInTenMillionTrials) {
  const auto [kernel, form] = subject({"rmsd"});
  Dice dice(1);
  for (uint64_t trials = 0; trials < 10'000'000 && !HasFailure();) {
    trials +=
        run_clean(fit(device(), *kernel, *form, {0, 1 + dice.below(sms()), 32U << dice.below(3)}), {500ms}).trials;
  }
}

/// Small enough to run under compute-sanitizer, as test_sanitizers.py does.
class SmallLaunches : public Checks, public testing::WithParamInterface<Kernel> {};

TEST_P(SmallLaunches, AreRight) {
  const SubjectName name{GetParam().name};
  const std::vector<Subject> subjects = make_roster(device().card(), {&name, 1}).subjects;
  if (subjects.empty()) GTEST_SKIP() << "this card or this machine can't run it";
  for (const auto& [kernel, form] : subjects) {
    for (const uint32_t variant : cached_variants(device().card(), *kernel)) {
      const Job job = fit(device(), *kernel, *form, {variant, 3, variant % 2 == 0 ? 65U : 256U});
      const bool large =
          job.shape().wait > 0ms || (!form->is_tiled() && variant > 1 && job.variant().name != "scaled_small");
      if (!large) run_clean(job, {.trials = 1});
    }
    // A sustained variant runs the same code as the first, for longer.
    const std::vector<uint32_t> fresh = fresh_variants(device().card(), *kernel, *form);
    if (fresh.empty()) continue;
    Job job = fresh_job(device(), *kernel, *form, fresh.front());
    if (form->is_tiled()) job.launch.grid = 4;
    run_clean(job, {.trials = 1});
  }
}

INSTANTIATE_TEST_SUITE_P(Each, SmallLaunches, testing::ValuesIn(all_kernels()),
                         [](const testing::TestParamInfo<Kernel>& each) { return each.param.name; });

}  // namespace
}  // namespace gpusoak
