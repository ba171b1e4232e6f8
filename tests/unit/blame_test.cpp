// Whom a mismatch, a crash or an error counts against.
#include "kernels/core/cuda.h"
#include "tests/unit/node_fixture.h"

namespace gpusoak {
namespace {

using enum Reason;

TEST_F(NodeTest, TheSameWrongBitsOnASecondGpuOutrankARightAnswer) {
  const std::string id = mismatch(0);
  hear(1, Opinion{id, Opinion::right});
  EXPECT_EQ(reason(), unresolved);
  hear(2, Opinion{id, Opinion::same_wrong_bits});
  EXPECT_EQ(reason(), software_suspected);
}

TEST_F(NodeTest, TheOtherGpusRunEnoughTrialsToSeeAFaultOfTheSameRate) {
  for (int batch = 0; batch < 99; ++batch) cover(0);
  mismatch(0);
  EXPECT_EQ(std::get<Question>(node().investigator().take_letters().at(0).second).trials, 5000);
}

TEST_F(NodeTest, AFailedGpusOwnWrongBitsAcquitNobody) {
  select({"gemm_fp32"});
  raise(1, 48);
  const std::string id = mismatch(0, trial_in("gemm_fp32"));
  hear(1, Opinion{id, Opinion::other_wrong_bits});
  hear(2, Opinion{id, Opinion::right});
  EXPECT_EQ(reason(), Reason::mismatch);
}

TEST_F(NodeTest, AnInquiryOutlivesItsProcessAndSilentGpusLeaveTheMismatchStanding) {
  const std::string id = mismatch(0);
  start();
  EXPECT_EQ(reason(), unresolved);
  const std::vector<Letter> letters = node().investigator().take_letters();
  ASSERT_EQ(letters.size(), 2);
  EXPECT_EQ(std::get<Question>(letters[0].second).suspicion, id);
  wait(7);
  EXPECT_EQ(reason(), Reason::mismatch);
}

TEST_F(NodeTest, AnInterruptedConfirmationStaysOpenUntilTheTrialShowsItAgain) {
  cover(0);
  hear(0, Flagged{trial_in("rmsd", 5)});
  end_worker(0);
  start();
  const Recheck recheck = std::get<Recheck>(node().investigator().take_letters().at(0).second);
  cover(0);
  hear(0, Flagged{trial_in("rmsd", 6)});
  hear(0, Dismissal{Resolution::explained});
  EXPECT_EQ(reason(), unresolved);
  hear(0, Flagged{recheck.trial});
  hear(0, Dismissal{Resolution::explained});
  EXPECT_EQ(reason(), none);
}

TEST_F(NodeTest, ACheckThatWasLeftOutIsNotRunToSettleASuspicion) {
  hear(0, Flagged{trial_in("rmsd")});
  select({"ssd"});
  cover(0, "ssd");
  EXPECT_TRUE(node().investigator().take_letters().empty());
  EXPECT_EQ(reason(), unresolved);
}

TEST_F(NodeTest, OnlyASecondDissentOfTheSameSmFails) {
  constexpr Resolution dissent = Resolution::dissent;
  for (const Dismissal& dismissal : std::vector<Dismissal>{{Resolution::unresolved},
                                                           {Resolution::unresolved},
                                                           {dissent},
                                                           {dissent},
                                                           {dissent, "", {3}},
                                                           {dissent, "", {5}},
                                                           {dissent, "", {3}}}) {
    EXPECT_NE(reason(), Reason::mismatch);
    hear(0, Flagged{trial_in("rmsd")});
    hear(0, dismissal);
    start();
    cover(0);
    EXPECT_NE(reason(), none);
  }
  EXPECT_EQ(reason(), Reason::mismatch);
}

TEST_F(NodeTest, SuspicionOfSoftwareCoversOneCheckAndEndsWithTheDriver) {
  cover(0);
  hear(0, Flagged{trial_in("rmsd")});
  hear(0, Dismissal{Resolution::unresolved});
  const std::string id = mismatch(0);
  hear(1, Flagged{trial_in("rmsd")});
  hear(1, Opinion{id, Opinion::same_wrong_bits});
  hear(2, Opinion{id, Opinion::same_wrong_bits});
  start();
  EXPECT_EQ(reason(1), software_suspected);
  leave_no_gpu_to_ask();
  mismatch(0);
  EXPECT_EQ(judgement(0).verdict(), Verdict::inconclusive);
  mismatch(0, trial_in("ssd"));
  EXPECT_EQ(reason(0), Reason::mismatch);

  cover(1);
  inventory.driver = "2";
  stop_and_start();
  EXPECT_EQ(reason(1), untested);
}

TEST_F(NodeTest, ALibraryIsBlamedOnlyIfItIsAlwaysWrongAlikeWhereOurOwnCodeIsRight) {
  ready.libraries = {{"gemm_fp32", "cuBLASLt 1"}};
  select({"gemm_fp32", "fp32"});
  leave_no_gpu_to_ask();
  mismatch(0, trial_in("gemm_fp32"), true);
  EXPECT_EQ(reason(), unresolved);
  cover(0, "fp32");
  EXPECT_EQ(reason(), software_suspected);
  EXPECT_TRUE(judgement().text.starts_with("cuBLASLt 1 "));
  EXPECT_EQ(gpu().standing.incidents.at(0).versions.library, "cuBLASLt 1");

  ready.libraries = {{"gemm_fp32", "cuBLASLt 2"}};
  hear(0, ready);
  EXPECT_EQ(reason(), untested);
  mismatch(0, trial_in("gemm_fp32"), false);
  EXPECT_EQ(reason(), Reason::mismatch);
}

class RoundingTest : public NodeTest {
 protected:
  void SetUp() override {
    config.kernels = {"gemm_bf16"};
    start();
    for (size_t index = 0; index < kGpus; ++index) cover(index, "gemm_bf16");
  }

  void differ_in_rounding(size_t index) {
    hear(index, Flagged{trial_});
    hear(index,
         Result{.trial = trial_, .tally = {4, 4}, .mismatch = Mismatch{.wrong_words = {{}}, .like_rounding = true}});
  }

  void answer(size_t index, Opinion::Answer answer) { hear(index, Opinion{gpu().standing.incidents.at(0).id, answer}); }
  uint64_t failures() { return gpu().standing.total_of({"gemm_bf16"}).tally.failures; }

  TrialRecord trial_ = trial_in("gemm_bf16");
};

TEST_F(RoundingTest, ACardCannotAcquitItself) {
  leave_no_gpu_to_ask();
  differ_in_rounding(0);
  wait(3700);
  cover(0, "gemm_bf16");
  EXPECT_EQ(reason(), unresolved);
}

TEST_F(RoundingTest, NeighboursThatAreRightConvict) {
  differ_in_rounding(0);
  answer(1, Opinion::right);
  answer(2, Opinion::right);
  EXPECT_EQ(reason(), Reason::mismatch);
  EXPECT_EQ(failures(), 1);
}

TEST_F(RoundingTest, NeighboursThatDifferTooAcquitAndAreNotAskedAgain) {
  differ_in_rounding(0);
  node().investigator().take_letters();
  hear(1, Flagged{trial_});
  answer(1, Opinion::same_wrong_bits);
  answer(2, Opinion::other_wrong_bits);
  differ_in_rounding(2);
  differ_in_rounding(0);
  EXPECT_EQ((std::vector{reason(0), reason(1), reason(2)}), (std::vector{none, none, none}));
  EXPECT_EQ(failures(), 0);
  EXPECT_TRUE(node().investigator().take_letters().empty());
}

TEST_F(NodeTest, WithoutOurOwnChecksALibrarysMismatchIsUnresolved) {
  select({"gemm_fp32"});
  leave_no_gpu_to_ask();
  mismatch(0, trial_in("gemm_fp32"), true);
  EXPECT_EQ(reason(), unresolved);
}

TEST_F(NodeTest, ABlindComparisonIsNotForgiven) {
  fail_with(DeviceError::Cause::comparison);
  wait(3700);
  EXPECT_EQ(reason(), unresolved);
  EXPECT_EQ(gpu().standing.incidents.at(0).kind, IncidentKind::blind_comparison);
}

TEST_F(NodeTest, ALibrarysErrorVoidsItsChecksAndRulesOutAPassForAnHour) {
  select({"rmsd", "gemm_fp32"});
  cover(0, "gemm_fp32");
  fail_with(DeviceError::Cause::library);
  EXPECT_EQ(reason(), unresolved);
  wait(3700);
  EXPECT_EQ(node().status().gpus[0].untested, std::vector<std::string>{"gemm_fp32"});
  cover(0, "gemm_fp32");
  EXPECT_EQ(reason(), none);
}

TEST_F(NodeTest, ACrashAloneFails) {
  leave_no_gpu_to_ask();
  crash(0);
  EXPECT_EQ(reason(), unresolved);
  wait(2);
  EXPECT_EQ(reason(), Reason::crash);
  EXPECT_EQ(gpu().standing.total_of({"rmsd"}).tally.failures, 1);
}

TEST_F(NodeTest, BystandersOfALostCardAreNotBlamed) {
  cover(0);
  cover(1);
  crash(0);
  raise(1, 74);
  raise(2, 79);
  wait(10);
  EXPECT_EQ((std::vector{reason(0), reason(1), reason(2)}), (std::vector{none, none, lost}));
  wait(100);
  raise(1, 74);
  wait(2);
  EXPECT_EQ(reason(1), xid);
}

TEST_F(NodeTest, ACrashAsTheFabricGoesDownIsNotBlamed) {
  crash(0);
  node().usage().set_activity(gpu(), Activity::unavailable, true, false, false);
  wait(10);
  node().checks().worker_failed(gpu(), {"802", DeviceError::Cause::fabric}, std::nullopt);
  wait(1);
  cover(0);
  EXPECT_EQ(reason(), none);
}

TEST_F(NodeTest, GpusThatCrashTogetherAreUnresolved) {
  crash(0);
  raise(1, 74);
  wait(10);
  EXPECT_EQ((std::vector{reason(0), reason(1)}), (std::vector{unresolved, unresolved}));
}

Fatal fatal_of(int cuda_error) {
  try {
    GPUSOAK_CUDA(static_cast<cudaError_t>(cuda_error));
  } catch (const DeviceError& error) {
    return {error.what(), error.cause()};
  }
  return {};
}

TEST_F(NodeTest, AnErrorInABatchIsEvidenceUnlessItIsKnownToBeHarmless) {
  for (const auto& [error, expected] : std::map<int, Reason>{{cudaErrorMemoryAllocation, none},
                                                             {226, unresolved},
                                                             {702, unresolved},
                                                             {721, unresolved},
                                                             {999, unresolved}}) {
    clear(0);
    node().checks().worker_failed(gpu(), fatal_of(error), trial_in("rmsd"));
    settle();
    start();
    cover(0);
    EXPECT_EQ(reason(), expected) << error;
  }
}

TEST_F(NodeTest, AStuckWorkerRulesOutAPassForAnHour) {
  for (int tick = 0; tick < 3; ++tick) node().checks().worker_stuck(gpu(), "stuck");
  cover(0);
  EXPECT_EQ(reason(), unresolved);
  EXPECT_EQ(gpu().standing.incident_count(), 1);
  wait(3700);
  cover(0);
  EXPECT_EQ(reason(), none);
}

TEST_F(NodeTest, ACapsuleThatAJobCutShortWhileOverdueIsHeldAgainstTheCardForAnHour) {
  node().checks().worker_hung(gpu(), {.kernel = "capsule_a", .form = "qualified"}, true);
  cover(0);
  EXPECT_EQ(reason(), unresolved);
  EXPECT_TRUE(gpu().work.capsules_not_run.empty());
  wait(3700);
  cover(0);
  EXPECT_EQ(reason(), none);
}

TEST_F(NodeTest, AnAuditsDoubtIsEvidenceAtOnce) {
  cover(0);
  hear(0, Doubted{trial_in("rmsd", 5)});
  wait(1);
  EXPECT_FALSE(node().has_finished_since(0));
  start();
  cover(0);
  EXPECT_EQ(reason(), unresolved);
  hear(0, Flagged{std::get<Recheck>(node().investigator().take_letters().at(0).second).trial});
  hear(0, Dismissal{Resolution::explained});
  EXPECT_EQ(reason(), none);
  EXPECT_TRUE(node().has_finished_since(0));
}

TEST_F(NodeTest, TheFailuresOfLinksAddUpAcrossRestarts) {
  const Lease lease{{"GPU-0", "GPU-1", "GPU-2"}};
  for (const Reason expected : {unresolved, unresolved, unresolved, link_mismatch}) {
    stop_and_start();
    node().links().hear(
        lease,
        Crossed{.pairs = {{{0, 1}, {9, 1}, 0, 0, WrongWord()}, {{2, 0}, {9, 1}, 0, 0, WrongWord()}, {{1, 2}, {9, 0}}}});
    node().links().hear(lease, LinkPassDone{});
    EXPECT_EQ(reason(0), expected);
    EXPECT_LT(gpu().standing.all<Suspected>().size(), 3);
  }
}

TEST_F(NodeTest, ALinkThatCouldNotBeTimedIsNotSlow) {
  config.limits = {{LimitKind::at_least, "peer_copy", 100}};
  select({"rmsd", "peer_copy"});
  const Lease lease{{"GPU-0", "GPU-1"}};
  const auto pass_at = [&](double speed) {
    cover(0);
    node().links().hear(lease, Topology{{{{0, 1}, PeerAccess::works}, {{1, 0}, PeerAccess::works}}});
    node().links().hear(lease, Crossed{.pairs = {{{0, 1}, {9, 0}, 0, speed}, {{1, 0}, {9, 0}, 0, speed}}});
    node().links().hear(lease, LinkPassDone{});
    node().judge_all();
    return judgement().verdict();
  };
  EXPECT_EQ(pass_at(0), Verdict::inconclusive);
  EXPECT_EQ(pass_at(50), Verdict::fail);
}

TEST_F(NodeTest, AMismatchFromUnderAnotherDriverIsRunAgainAndNotPutToTheOtherCards) {
  mismatch(0);
  inventory.driver = "2";
  stop_and_start();
  const std::vector<Letter> letters = node().investigator().take_letters();
  ASSERT_EQ(letters.size(), 1);
  EXPECT_TRUE(std::holds_alternative<Recheck>(letters[0].second));
}

TEST_F(NodeTest, ARaceInALibraryThatOtherCardsHaveShownFailsNoCardOnceTheyAreBusy) {
  select({"gemm_fp32"});
  const TrialRecord trial = trial_in("gemm_fp32");
  const std::string id = mismatch(1, trial);
  hear(2, Flagged{trial});
  hear(2, Opinion{id, Opinion::same_wrong_bits});
  hear(0, Opinion{id, Opinion::right});
  leave_no_gpu_to_ask();
  mismatch(0, trial_in("gemm_fp32", 2));
  EXPECT_EQ(reason(0), software_suspected);
}

class RareFailures : public NodeTest {
 protected:
  /// The other cards get the trial right, or don't answer.
  void go_wrong(size_t index, uint64_t trials, const std::vector<uint32_t>& wrong_by_sm) {
    const TrialRecord trial = trial_in("rmsd", ++seed_);
    const Evidence evidence{1, {}, Concentration::of(wrong_by_sm, std::vector<uint32_t>(100, 1))};
    hear(index, Flagged{trial});
    hear(index,
         Result{.trial = trial, .tally = {trials, 1}, .evidence = evidence, .mismatch = Mismatch{.wrong_words = {{}}}});
    wait(7);
  }

  static std::vector<uint32_t> on_sm(uint32_t sm, uint32_t tiles = 1) {
    std::vector<uint32_t> wrong(100);
    wrong[sm] = tiles;
    return wrong;
  }

 private:
  uint64_t seed_ = 0;
};

TEST_F(RareFailures, OfOneCheckOnTwoCardsReopenTheCaseUntilAnSmStandsOut) {
  go_wrong(0, 1000, on_sm(3));
  EXPECT_EQ(reason(0), Reason::mismatch);
  go_wrong(1, 1000, on_sm(5));
  EXPECT_EQ((std::vector{reason(0), reason(1)}), (std::vector{unresolved, unresolved}));
  go_wrong(1, 1000, on_sm(5, 9));
  EXPECT_EQ((std::vector{reason(0), reason(1)}), (std::vector{unresolved, Reason::mismatch}));
}

TEST_F(RareFailures, ReopenNothingForACardThatHasAnotherFaultOrOftenFails) {
  go_wrong(0, 1000, on_sm(3));
  raise(0, 48);
  go_wrong(1, 10, on_sm(4));
  go_wrong(2, 1000, on_sm(5));
  for (size_t index = 0; index < kGpus; ++index) EXPECT_EQ(reason(index), Reason::mismatch) << index;
}

}  // namespace
}  // namespace gpusoak
