// The table's rows against the host's references, and the walk on every lane.
#include "daemon/worker/walk.h"

#include <fmt/core.h>

#include <future>

#include "tests/gpu/fixture.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

class Walking : public OnGpu {
 protected:
  static std::vector<RowId> every_row() {
    std::vector<RowId> all;
    for (const char* check : kRowCheckNames)
      std::ranges::copy(rows_of(check, device().card().architecture), std::back_inserter(all));
    return all;
  }

  /// Returns the number of results in which the card has other bits than the host, though PTX allows them.
  static size_t expect_allowed(Walker& walker, RowId id, std::span<const RowOperands> operands, uint32_t lane) {
    const Row& row = row_of(id);
    const std::vector<uint64_t> expected = host_results(id, operands, lane);
    const std::vector<uint64_t> actual = walker.results_of(id, operands, 1, lane);
    EXPECT_EQ(actual.size(), expected.size()) << row.name;
    size_t other_bits = 0;
    for (size_t index = 0; index < actual.size(); ++index) {
      if (actual[index] == expected[index]) continue;
      const std::string text =
          fmt::format("{} gave {} for {}, and the host {}", row.name, result_text(row, actual[index]),
                      join(operand_texts(row, operands[index * kWarpLanes + lane % kWarpLanes])),
                      result_text(row, expected[index]));
      if (!is_allowed(row, expected[index], actual[index])) {
        ADD_FAILURE() << text;
        return other_bits;
      }
      if (other_bits == 0 && !row.result.is_approximate()) fmt::print("Allowed: {}\n", text);
      ++other_bits;
    }
    return other_bits;
  }

  static WalkTester walk_tester() {
    return {open_walker(device().card()), device().card(), {{}, 0}, Seconds(0), [](const Message& message) {
              if (const auto* dismissal = std::get_if<Dismissal>(&message)) ADD_FAILURE() << dismissal->text;
            }};
  }

  static void expect_clean(const Result& result) {
    EXPECT_EQ(result.tally.failures, 0) << result.trial.instruction << ": "
                                        << result.mismatch.value_or(Mismatch()).explanation;
  }
};

/// Zeros, the ends of the subnormal and normal ranges, infinities, NaNs, ties, and the limits of the integers.
std::vector<uint64_t> edge_values(const NumberFormat& format) {
  const uint64_t unit = format.mantissa() + 1;
  const uint64_t one = format.one();
  const uint64_t top = format.exponent();
  std::vector<uint64_t> sizes = {
      0,   1,       unit - 1,         unit, unit + 1, one - unit, one - 1, one, one + unit + unit / 4, top - 1,
      top, top + 1, format.sign() - 1};
  for (const uint64_t power : {31U, 32U, 63U}) sizes.push_back(std::min(top - 1, one + power * unit));
  if (format.is_integer())
    sizes = {0,
             1,
             2,
             31,
             32,
             33,
             0x7f,
             0x80,
             0xffff,
             0xffffff,
             0x1000001,
             0x1000003,
             format.sign() / 2,
             format.sign() - 65,
             format.sign() - 2,
             format.sign() - 1};
  std::vector<uint64_t> values;
  for (const uint64_t size : sizes) {
    for (const uint64_t number : {size, size | format.sign()})
      values.push_back(format.count == 2 ? number << format.bits | number : number);
  }
  return values;
}

TEST_F(Walking, EveryRowIsRightForEveryPairOfEdgeValues) {
  const std::unique_ptr<Walker> walker = open_walker(device().card());
  for (const RowId id : every_row()) {
    const std::vector<uint64_t> values = edge_values(format_of(row_of(id).operands.values));
    ASSERT_LE(values.size() * values.size(), kStepResults);
    Dice dice(id);
    std::vector<RowOperands> operands;
    for (uint32_t index = 0; index < kStepResults; ++index) {
      const RowOperands edge{values[index % values.size()], values[index / values.size() % values.size()],
                             values[dice.below(32)]};
      operands.insert(operands.end(), kWarpLanes, edge);
    }
    expect_allowed(*walker, id, operands, 70);
  }
}

TEST_F(Walking, ApproximationsStayWithinTheirBounds) {
  const std::unique_ptr<Walker> walker = open_walker(device().card());
  for (const RowId id : rows_of("approximate", device().card().architecture)) {
    for (uint32_t step = 0; step < 64; ++step) expect_allowed(*walker, id, warp_operands(id, step, step), step);
  }
}

TEST_F(Walking, TheHostGetsTheDigestOfEveryExactRowInEveryBand) {
  constexpr uint32_t kSteps = 16 * kBandPairs;
  std::vector<Leg> legs;
  std::vector<std::future<Word>> expected;
  const auto lane_for = [](const Leg& leg) { return leg.row * 37 % kSmLanes; };
  for (const RowId id : every_row()) {
    if (row_of(id).result.is_approximate()) continue;
    legs.push_back({id, mix(id) >> 24, kSteps});
    expected.push_back(std::async(std::launch::async, host_digest, legs.back(), lane_for(legs.back())));
  }
  const std::unique_ptr<Walker> walker = open_walker(device().card());
  walker->start(legs, kLegsAtOnce, 0s);
  const Digests digests = walker->finish();
  ASSERT_EQ(digests.copies.size(), sms());
  const std::vector<Word> first(digests.copies.front().words.begin(), digests.copies.front().words.end());
  for (const Digests::Copy& copy : digests.copies) EXPECT_TRUE(std::ranges::equal(copy.words, first)) << copy.sm;

  for (size_t index = 0; index < legs.size(); ++index) {
    const Leg& leg = legs[index];
    if (expected[index].get() == first[index * kSmLanes + lane_for(leg)]) continue;
    // Only bits that PTX leaves open may be the reason.
    size_t other_bits = 0;
    for (uint64_t step = leg.first_step; step < leg.end() && other_bits == 0; ++step)
      other_bits += expect_allowed(*walker, leg.row, warp_operands(leg.row, step, lane_for(leg)), lane_for(leg));
    EXPECT_GT(other_bits, 0) << row_of(leg.row).name;
  }
}

TEST_F(Walking, TheWalkAndTheTensorCoresShareEverySm) {
  const Kernel& kernel = *find_kernel("wgmma_bf16");
  if (!kernel.applies(device().card().architecture)) GTEST_SKIP() << "needs a Hopper card";
  Prepared hot =
      tester().prepare(beside_walk(device(), heaviest_fresh_job(device(), kernel).value_or(Job())).value_or(Job()));
  WalkTester checker = walk_tester();
  double least_walked = 0;
  InstructionWalk walk(checker, Itinerary(every_row(), {}), [&](const Result& result) {
    expect_clean(result);
    least_walked += result.fresh.per_sm;
  });
  walk.touch_each("");
  const double after_touch = least_walked;
  uint64_t batches = 0;
  const auto companion = [&](std::chrono::microseconds time) {
    const Finding finding = tester().run(hot, {time});
    EXPECT_EQ(finding.outcome.failures, 0);
    EXPECT_EQ(std::ranges::count(finding.outcome.spread.sm_tiles, finding.outcome.trials), sms());
    batches += checker.is_done() ? 0 : 1;
  };
  for (int turn = 0; turn < 3; ++turn) walk.walk_beside(companion, kLegsAtOnce, 200ms, "");
  EXPECT_GT(batches, 0) << "no batch ended while the walk ran";
  EXPECT_GT(least_walked, after_touch);
}

/// Small enough to run under compute-sanitizer, as test_sanitizers.py does.
TEST_F(Walking, SmallLaunchesTouchEveryRow) {
  WalkTester checker = walk_tester();
  size_t rows = 0;
  InstructionWalk(checker, Itinerary(every_row(), {}), [&](const Result& result) {
    expect_clean(result);
    rows += result.walked.size();
  }).touch_each("");
  EXPECT_EQ(rows, every_row().size());
}

}  // namespace
}  // namespace gpusoak
