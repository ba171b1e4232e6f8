// The walk's way from a wrong digest to a conviction, on a card whose defects the tester isn't told about.
#include "daemon/worker/walk.h"
#include "tests/unit/support.h"

namespace gpusoak {
namespace {

constexpr uint32_t kWalkSms = 8;
constexpr uint32_t kWalkLanes = 2;

/// Gives the result that a lane of an SM computes, from the right one.
using Defect = std::function<uint64_t(uint32_t sm, uint32_t lane, const RowOperands&, uint64_t result)>;

class DefectiveWalker final : public Walker {
 public:
  DefectiveWalker(const Defect& defect, const uint32_t& sms) : defect_(defect), sms_(sms) {}

  void start(std::span<const Leg> legs, uint32_t /*legs_at_once*/, Seconds /*expected*/) override {
    legs_ = legs.size();
    copies_.assign(sms_, {});
    for (uint32_t sm = 0; sm < sms_; ++sm) {
      for (const Leg& leg : legs) {
        for (uint32_t lane = 0; lane < kWalkLanes; ++lane) copies_[sm].push_back(digest_of(leg, sm, lane));
      }
    }
  }

  bool is_done() override { return true; }

  Digests finish() override {
    Digests digests{.lanes = kWalkLanes, .leg_seconds = std::vector(legs_, 1.0)};
    for (uint32_t sm = 0; sm < sms_; ++sm) digests.copies.push_back({sm, copies_[sm]});
    return digests;
  }

  std::vector<uint64_t> results_of(RowId row, std::span<const RowOperands> operands, uint32_t sm,
                                   uint32_t lane) override {
    std::vector<uint64_t> results = host_results(row, operands, lane);
    const size_t width = operands.size() / kStepResults;
    for (size_t index = 0; index < results.size(); ++index)
      results[index] = defect_(sm, lane, operands[index * width + lane % width], results[index]);
    return results;
  }

 private:
  Word digest_of(const Leg& leg, uint32_t sm, uint32_t lane) {
    Word digest = 0;
    for (uint64_t step = leg.first_step; step < leg.end(); ++step)
      digest = digest_step(leg.row, digest, results_of(leg.row, lane_operands(leg.row, step, lane), sm, lane));
    return lane_digest(digest, lane);
  }

  const Defect& defect_;
  const uint32_t& sms_;
  size_t legs_ = 0;
  std::vector<std::vector<Word>> copies_;
};

class WalkTesterTest : public testing::Test {
 protected:
  static Leg leg(const char* name, uint32_t steps) { return {find_row(name).value_or(0), 1008, steps}; }

  /// Lane 1 of these SMs flips a bit of the result for one operand, which it meets in the leg's last step.
  RowOperands plant(const Leg& leg, const std::set<uint32_t>& sms, uint64_t flipped = 1) {
    const RowOperands rare = lane_operands(leg.row, leg.end() - 1, 1)[700];
    defect_ = [=](uint32_t sm, uint32_t lane, const RowOperands& operands, uint64_t result) {
      const bool is_hit = sms.contains(sm) && lane == 1 && operands.a == rare.a && operands.b == rare.b;
      return is_hit ? result ^ flipped : result;
    };
    return rare;
  }

  void plant_once() {
    defect_ = [is_spent = false](uint32_t sm, uint32_t /*lane*/, const RowOperands&, uint64_t result) mutable {
      if (sm != 3 || is_spent) return result;
      is_spent = true;
      return result ^ 1;
    };
  }

  static std::set<uint32_t> wrong_sms(const Result& result) {
    std::set<uint32_t> sms;
    for (const auto& [sm, count] : result.evidence.by_sm.wrong_by_place()) sms.insert(sm);
    return sms;
  }

  Defect defect_ = [](uint32_t, uint32_t, const RowOperands&, uint64_t result) { return result; };
  uint32_t sms_ = kWalkSms;
  int flags_ = 0;
  std::vector<Resolution> dismissals_;
  WalkTester tester_{std::make_unique<DefectiveWalker>(defect_, sms_),
                     {.simulated = true, .architecture = 90, .sm_count = kWalkSms},
                     {{}, 0},
                     Seconds(0),
                     [this](const Message& message) {
                       flags_ += std::holds_alternative<Flagged>(message) ? 1 : 0;
                       if (const auto* dismissal = std::get_if<Dismissal>(&message))
                         dismissals_.push_back(dismissal->resolution);
                     }};
};

TEST_F(WalkTesterTest, OneWrongResultIsNarrowedToItsLaneAndOperands) {
  for (const char* name : {"FMUL", "MUFU.EX2", "DADD"}) {
    const Leg long_leg = leg(name, 70);
    const RowOperands rare = plant(long_leg, {5});
    const Result result = tester_.test(long_leg, "");
    const Mismatch mismatch = result.mismatch.value_or(Mismatch());
    EXPECT_EQ(result.trial.instruction, name);
    EXPECT_EQ(mismatch.lane, 1);
    EXPECT_EQ(mismatch.operands, operand_texts(row_of(long_leg.row), rare));
    EXPECT_EQ(mismatch.flipped_bits[0], 1);
    EXPECT_EQ(wrong_sms(result), std::set{5U});
    EXPECT_GE(result.evidence.by_sm.at(5), 4);
    EXPECT_EQ(leg_of(result.trial), (Leg{long_leg.row, long_leg.end() - 1, 1}));
    EXPECT_EQ(tester_.test(leg_of(result.trial), "").mismatch.value_or(Mismatch()).fingerprint, mismatch.fingerprint);
  }
  EXPECT_TRUE(dismissals_.empty());
}

TEST_F(WalkTesterTest, TheHostConvictsAFaultThatDoesNotComeAgain) {
  plant_once();
  const Result result = tester_.test(leg("FMUL", 5), "");
  EXPECT_TRUE(result.mismatch && result.mismatch->operands.empty());
  EXPECT_EQ(wrong_sms(result), std::set{3U});
  EXPECT_EQ(result.tally, (Tally{2, 1}));
}

TEST_F(WalkTesterTest, AVoteNeedsTheSameSmAgain) {
  plant_once();
  EXPECT_FALSE(tester_.test(leg("MUFU.EX2", 5), "").mismatch);
  EXPECT_EQ(dismissals_, std::vector{Resolution::dissent});
}

TEST_F(WalkTesterTest, SmsThatAreRightAgainstTheMajorityAreNotNamed) {
  const std::set<uint32_t> most{0, 1, 2, 3, 4, 5};
  plant(leg("FMUL", 2), most);
  EXPECT_EQ(wrong_sms(tester_.test(leg("FMUL", 2), "")), most);

  plant(leg("MUFU.TANH", 2), most, 1 << 22);
  const Result voted = tester_.test(leg("MUFU.TANH", 2), "");
  EXPECT_TRUE(voted.mismatch);
  EXPECT_TRUE(wrong_sms(voted).empty());
}

TEST_F(WalkTesterTest, TheAuditFindsAFaultThatAllSmsShare) {
  EXPECT_FALSE(tester_.test(leg("FMUL", 1), "").mismatch);
  defect_ = [](uint32_t, uint32_t, const RowOperands& operands, uint64_t result) { return result ^ operands.a % 2; };
  const Result result = tester_.test(leg("FMUL", 1), "");
  EXPECT_EQ(result.mismatch.value_or(Mismatch()).operands.size(), 2);
  EXPECT_TRUE(wrong_sms(result).empty());
}

TEST_F(WalkTesterTest, BitsThatPtxLeavesOpenAccuseNobody) {
  defect_ = [](uint32_t, uint32_t, const RowOperands&, uint64_t result) {
    return result == 0x7fffffff ? 0xffc00000 : result;
  };
  for (uint64_t step = 0; step < kBandPairs; ++step)
    EXPECT_EQ(tester_.test({leg("FMUL", 1).row, step, 1}, "").tally, (Tally{1, 0}));
  EXPECT_EQ(flags_, 0);
}

TEST_F(WalkTesterTest, StepsThatAnSmMissedAreNotCounted) {
  const RowId row = leg("FMUL", 1).row;
  std::vector<uint64_t> reached;
  InstructionWalk walk(tester_, Itinerary({&row, 1}, {{"FMUL", {40, 0}}}),
                       [&](const Result& result) { reached.push_back(result.walked.at(row)); });
  sms_ = kWalkSms - 1;
  walk.touch_each("");
  sms_ = kWalkSms;
  walk.touch_each("");
  EXPECT_EQ(reached, std::vector<uint64_t>{41});
}

}  // namespace
}  // namespace gpusoak
