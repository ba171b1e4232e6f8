// The table of instructions: its operands, the host's references, and the order of the walk.
#include <cmath>
#include <numeric>
#include <set>

#include "kernels/plan/itinerary.h"
#include "tests/unit/support.h"

namespace gpusoak {
namespace {

RowId row_named(const char* name) { return find_row(name).value_or(kRowCount); }

uint64_t result_for(const char* name, const RowOperands& operands) {
  return host_result(row_named(name), {&operands, 1});
}

TEST(Instructions, HaveDistinctNames) {
  for (RowId id = 0; id < kRowCount; ++id) EXPECT_EQ(find_row(row_of(id).name), id);
  EXPECT_GE(kRowCount, 120);
}

TEST(Instructions, ALapGivesEveryInputOnceAndTheNextInAnotherOrder) {
  const RowId row = row_named("MUFU.EX2.F16");
  constexpr uint64_t kLap = (1 << 16) / kStepResults;
  std::set<std::vector<uint16_t>> orders;
  for (const uint32_t lane : {0U, 77U}) {
    for (const uint64_t lap : {uint64_t{0}, uint64_t{1}, uint64_t{1} << 40}) {
      std::vector<uint16_t> inputs;
      for (uint64_t step = lap * kLap; step < (lap + 1) * kLap; ++step) {
        for (const RowOperands& operands : lane_operands(row, step, lane))
          inputs.push_back(static_cast<uint16_t>(operands.a));
      }
      EXPECT_EQ(std::set(inputs.begin(), inputs.end()).size(), 1 << 16);
      orders.insert(inputs);
    }
  }
  EXPECT_EQ(orders.size(), 6);
}

/// The inputs of a round differ in their five low bits, so it is enough that each round starts from other high bits.
TEST(Instructions, ALapOf32BitsHasEveryInput) {
  constexpr uint64_t kLap = (uint64_t{1} << 32) / kStepResults;
  std::vector<bool> seen(size_t{1} << 27);
  for (uint64_t number = kLap; number < 2 * kLap; ++number) {
    LapStep step(32, number, 69);
    for (uint32_t round = 0; round < kStepResults / LapStep::kRoundResults; ++round) {
      seen[step.operands(0, Walk::every_input).a >> 5] = true;
      step.end_round(Walk::every_input);
    }
  }
  EXPECT_EQ(std::count(seen.begin(), seen.end(), false), 0);
  for (uint32_t result = 0; result < 32; ++result)
    EXPECT_EQ(LapStep(32, 5, 69).operands(result, Walk::every_input).a % 32, result);
}

TEST(Instructions, WiderOperandsAreNewInEveryBandButThoseOfTheSpecialValues) {
  for (const char* name : {"FFMA", "DADD", "HADD2", "IMAD", "ISETP.NE.AND.EX"}) {
    std::set<std::pair<uint64_t, uint64_t>> pairs;
    constexpr uint32_t kSteps = 4 * kBandPairs;
    for (uint32_t step = 0; step < kSteps; ++step) {
      for (const RowOperands& operands : lane_operands(row_named(name), step, 3)) pairs.emplace(operands.a, operands.b);
    }
    EXPECT_GT(pairs.size(), 0.93 * kSteps * kStepResults) << name;
  }
}

TEST(Instructions, WiderOperandsHaveCancellationSubnormalsInfinitiesAndNans) {
  std::set<int> kinds;
  int cancelled = 0;
  for (uint32_t step = 0; step < kBandPairs; ++step) {
    for (const RowOperands& operands : lane_operands(row_named("FADD"), step, 0)) {
      const auto a = bits_as<float>(static_cast<Word>(operands.a));
      const auto b = bits_as<float>(static_cast<Word>(operands.b));
      kinds.insert(std::fpclassify(a));
      cancelled += std::isnormal(a) && std::fabs(a + b) < 0x1p-12 * std::fabs(a) ? 1 : 0;
    }
  }
  EXPECT_EQ(kinds, (std::set{FP_NAN, FP_INFINITE, FP_ZERO, FP_SUBNORMAL, FP_NORMAL}));
  EXPECT_GT(cancelled, 500);
}

TEST(Instructions, TheHostRoundsOnceAndAsPtxSays) {
  // 1.125 * 1.03125 lies halfway between two BF16 numbers, and only the tiny addend decides.
  EXPECT_EQ(result_for("HFMA2.BF16_V2", {0x3f90, 0x3f84, 0x0080}), 0x3f95);
  EXPECT_EQ(result_for("HFMA2.BF16_V2", {0x3f90, 0x3f84, 0}), 0x3f94);
  EXPECT_EQ(result_for("FFMA.RM", {0x3f800000, 0x3f800000, 0x80000001}), 0x3f7fffff);
  EXPECT_EQ(result_for("FADD.FTZ", {0x00400000, 0x00400000}), 0);
  EXPECT_EQ(result_for("FMNMX", {0, 0x80000000}), 0x80000000);
  EXPECT_EQ(result_for("F2I.NTZ", {0x4f000000}), 0x7fffffff);
  EXPECT_EQ(result_for("F2FP.BF16.F32.PACK_AB", {0x3f808000, 0x3f818000}), 0x3f803f82);
}

TEST(Instructions, OnlyWhatPtxLeavesOpenMayDiffer) {
  const auto allows = [](const char* name, uint64_t expected, uint64_t actual) {
    return is_allowed(row_of(row_named(name)), expected, actual);
  };
  EXPECT_TRUE(allows("DADD", 0x7ff8000000000001, 0xfff8000000000002));
  EXPECT_FALSE(allows("DADD", 0x7ff8000000000001, 0x7ff0000000000000));
  EXPECT_FALSE(allows("FADD", 0x3f800000, 0x3f800001));
  EXPECT_TRUE(allows("MUFU.EX2", 0x3f800000, 0x3f800002));
  EXPECT_FALSE(allows("MUFU.EX2", 0x3f800000, 0x3f800400));
  EXPECT_FALSE(allows("MUFU.EX2", 0x3f800000, 0x7fffffff));
}

TEST(Instructions, ABitThatIsWrongInEveryResultStillShows) {
  const RowId row = row_named("FMUL");
  for (uint32_t bit = 0; bit < 32; ++bit) {
    std::vector<uint64_t> results = lane_results(row, 12, 0);
    const Word clean = digest_step(row, 0, results);
    for (uint64_t& result : results) result ^= uint64_t{1} << bit;
    EXPECT_NE(digest_step(row, 0, results), clean) << bit;
  }
}

TEST(Instructions, ALapCountsOnlyFromItsStartAfterAClear) {
  const Row& row = row_of(row_named("MUFU.EX2"));
  constexpr uint64_t kLap = (uint64_t{1} << 32) / kStepResults;
  EXPECT_EQ(laps(row, {kLap, 0}), 1);
  EXPECT_EQ(laps(row, {3 * kLap / 2, kLap / 2}), 0.5);
  EXPECT_EQ(laps(row_of(row_named("FFMA")), {kLap, 0}), std::nullopt);
}

/// Walks on a card on which every step takes 2 microseconds, and returns where that ends.
WalkPositions walk_on_paper(std::span<const RowId> rows, WalkPositions positions, int launches) {
  Itinerary itinerary(rows, positions);
  for (int launch = 0; launch < launches; ++launch) {
    const std::vector<Leg> legs = launch == 0 ? itinerary.touch_each() : itinerary.next(Seconds(0.2));
    EXPECT_LE(legs.size(), kMostLegs);
    std::vector<double> seconds;
    for (const Leg& leg : legs) {
      uint64_t& step = positions[row_of(leg.row).name].step;
      EXPECT_EQ(leg.first_step, step) << "a step was skipped or repeated";
      step = leg.end();
      seconds.push_back(2e-6 * leg.steps);
    }
    itinerary.measure(legs, seconds);
    itinerary.advance(legs);
  }
  return positions;
}

TEST(Itinerary, ShortGapsAddUpAndKeepAllInstructionsLevel) {
  std::vector<RowId> rows(kRowCount);
  std::iota(rows.begin(), rows.end(), 0);
  WalkPositions positions;
  for (int gap = 0; gap < 20; ++gap) positions = walk_on_paper(rows, positions, 10);
  std::vector<double> exposures;
  for (const Row& row : rows::kTable)
    exposures.push_back(planned_exposure(row, positions.at(row.name).counted_steps()));
  EXPECT_GT(std::ranges::min(exposures), 0.9 * std::ranges::max(exposures));
  const double least = std::ranges::min(exposures);
  EXPECT_GE(laps(row_of(row_named("MUFU.TANH")), positions.at("MUFU.TANH")).value_or(0), 0.999 * least / 3600);
}

TEST(Itinerary, TheInstructionThatHasHadLeastComesFirst) {
  const std::vector rows{row_named("FFMA"), row_named("FADD")};
  const WalkPositions after =
      walk_on_paper(rows, {{"FFMA", {1'000'000'000, 0}}, {"FADD", {5'000'000'000, 5'000'000'000}}}, 5);
  EXPECT_LT(after.at("FFMA").step, 1'000'000'010);
  EXPECT_GT(after.at("FADD").counted_steps(), 100'000);
}

}  // namespace
}  // namespace gpusoak
