// What events do to verdicts, with the clock passed in.
#include "daemon/report/renderings.h"
#include "tests/unit/node_fixture.h"

namespace gpusoak {
namespace {

using enum Reason;

TEST_F(NodeTest, FreshTrialsCountButCoverNothing) {
  TrialRecord fresh = trial_in("rmsd");
  fresh.fresh = true;
  hear(0, Result{.trial = fresh, .tally = {10, 0}, .sms = "1111", .fresh = {4000, 1000}});
  cover(0, "rmsd", "1");
  EXPECT_EQ(reason(), untested);
  cover(0, "rmsd", "1110");
  hear(0, Note{Note::model_distrusted, "", "rmsd"});
  EXPECT_EQ(reason(), none);

  for (const int other : {1, 2}) {
    hear(other, Result{.trial = fresh, .tally = {10, 0}, .sms = "1111", .fresh = {4000, 1000}});
    cover(other, "rmsd", "1111");
  }
  const Report report = make_report(node().status(), Detail::counts);
  EXPECT_NEAR(report.gpus[0].kernels[0].rarest_defect_seen.value_or(0), 3.15e-3, 1e-5);
  std::string text = report_text(report, Occasion::live);
  std::ranges::replace(text, '\n', ' ');
  EXPECT_NE(text.find("spoils 1 in 317 operations of rmsd"), std::string::npos) << text;
  EXPECT_NE(text.find("only compared with each other in: rmsd"), std::string::npos) << text;
}

TEST_F(NodeTest, APassNeedsEverySmAndExpires) {
  cover(0, "rmsd", "10000011");
  EXPECT_EQ(reason(), untested);
  cover(0, "rmsd", "100");
  EXPECT_EQ(reason(), none);
  end_worker(0, Activity::yielded);
  now += 6 * kSecondsPerDay;
  wait(1);
  EXPECT_EQ(reason(), none);
  now += 2 * kSecondsPerDay;
  wait(1);
  EXPECT_EQ(reason(), busy);
}

TEST_F(NodeTest, ProgressWordsACardsStateAsTheReportDoes) {
  cover(0);
  for (const auto& [activity, words] : {std::pair(Activity::unavailable, "not testing"), {Activity::yielded, "busy"}}) {
    end_worker(0, activity);
    const Report report = make_report(node().status(), Detail::counts);
    EXPECT_TRUE(progress_rows(report).at(1).at(2).text.starts_with(words)) << words;
    EXPECT_NE(report_text(report, Occasion::live).find(words), std::string::npos) << words;
  }
}

TEST_F(NodeTest, TheLastPassStopsAtAFailure) {
  cover(0);
  const UnixTime passed = now;
  raise(0, 48);
  cover(0);
  EXPECT_EQ(node().status().gpus[0].last_pass, passed);
}

TEST_F(NodeTest, APassFromTheFutureIsNone) {
  cover(0);
  now -= 365 * kSecondsPerDay;
  stop_and_start();
  EXPECT_EQ(reason(), untested);
  EXPECT_EQ(node().status().gpus[0].last_pass, 0);
}

TEST_F(NodeTest, AStoredPassCountsForServeButNotForABurnInOrOtherChecks) {
  cover(0);
  stop_and_start();
  EXPECT_EQ(reason(), none);
  select({"rmsd", "ssd"});
  EXPECT_EQ(reason(), untested);
  select({"rmsd"});
  start_burn_in();
  EXPECT_EQ(reason(), untested);
}

TEST_F(NodeTest, APassOutlastsARebootOnlyAfterACleanStop) {
  cover(0);
  boot = "second";
  stop_and_start();
  EXPECT_EQ(reason(), none);
  save(false);
  start();
  EXPECT_EQ(reason(), none);
  boot = "third";
  start();
  EXPECT_EQ(reason(), untested);
}

TEST_F(NodeTest, ABurnInThatMostlyHadNoLoadIsNoPass) {
  for (const Activity idle : {Activity::unavailable, Activity::cooling}) {
    start_burn_in();
    cover(0);
    wait(10);
    end_worker(0, idle);
    wait(2);
    EXPECT_EQ(reason(), none);
    wait(2);
    EXPECT_EQ(reason(), untested);
  }
}

TEST_F(NodeTest, ABurnInWaitsForItsLastBatchAndALastReading) {
  hear(0, Running{trial_in("rmsd")});
  node().advance(now, 1);
  const double end = node().seconds_run();
  hear(0, Idle{});
  EXPECT_FALSE(node().has_finished_since(end));
  hear(0, Running{trial_in("rmsd")});
  wait(1);
  EXPECT_TRUE(node().has_finished_since(end));
  EXPECT_FALSE(node().has_finished_since(node().seconds_run()));
}

TEST_F(NodeTest, ReproducersNeverTouchAVerdict) {
  cover(0);
  TrialRecord bug = trial_in("rmsd");
  bug.form = "stale_shared";
  hear(0, Result{.trial = bug, .tally = {10, 10}});
  node().checks().worker_hung(gpu(), bug, false);
  node().checks().worker_failed(gpu(), {"a trap", DeviceError::Cause::kernel}, bug);
  EXPECT_EQ(reason(), none);
  EXPECT_EQ(gpu().standing.total_of({"rmsd"}).tally.failures, 0);
}

TEST_F(NodeTest, OnlyASecondHangWithinAnHourFails) {
  cover(0);
  hang();
  EXPECT_EQ(reason(), hung);
  wait(3700);
  EXPECT_EQ(reason(), none);
  hang(true);
  EXPECT_EQ(reason(), unresolved);
  hang();
  stop_and_start();
  wait(3500);
  hang();
  EXPECT_EQ(reason(), Reason::hang);
}

TEST_F(NodeTest, ABurnInForgetsNoHang) {
  start_burn_in();
  cover(0);
  hang();
  wait(3700);
  EXPECT_EQ(reason(), hung);
}

TEST_F(NodeTest, AMissingLibraryIsInconclusiveAndSaysWhatToDo) {
  cover(0);
  hear(0, Ready{.lacking = {{"gemm_bf16", "cuBLASLt"}, {"gemm_fp8", "cuBLASLt"}}});
  EXPECT_EQ(reason(), unavailable);
  EXPECT_TRUE(judgement().text.ends_with("--exclude 'gemm_*'"));
}

TEST_F(NodeTest, ARequestForAResetEndsWithARebootOrOnTheDriversWord) {
  cover(0);
  cover(1);
  raise(0, 62);
  raise(1, 143);
  seen(1).telemetry.readings[Reading::recovery_action] = 0;
  stop_and_start();
  EXPECT_EQ(reason(1), needs_reset);
  wait(100);
  EXPECT_EQ((std::vector{reason(0), reason(1)}), (std::vector{needs_reset, none}));
  boot = "second";
  stop_and_start();
  EXPECT_EQ(reason(0), none);
}

TEST_F(NodeTest, AStoredRequestForAResetDrainsNothingAfterARebootEvenWithNoDriver) {
  raise(0, 62);
  inventory = {.problem = Obstacle{Cause::no_driver, "no driver"}};
  stop_and_start();
  EXPECT_TRUE(node().status().gpus[0].needs_drain);
  boot = "second";
  stop_and_start();
  EXPECT_FALSE(node().status().gpus[0].needs_drain);
}

TEST_F(NodeTest, ASilentMonitorTurnsNothingIntoAPass) {
  cover(0);
  cover(1);
  seen(0).telemetry.readings[Reading::row_remap_pending] = 1;
  wait(1);
  seen(0) = {.error = "an error"};
  wait(1);
  EXPECT_EQ(reason(0), remap_pending);
  monitor_answers = false;
  wait(11);
  EXPECT_EQ((std::vector{reason(0), reason(1)}), (std::vector{unwatched, unwatched}));
  EXPECT_FALSE(gpu(1).may_be_tested());
  monitor_answers = true;
  wait(2);
  EXPECT_EQ((std::vector{reason(0), reason(1)}), (std::vector{unwatched, none}));
}

TEST_F(NodeTest, ABurnInRemembersABlindSpell) {
  start_burn_in();
  cover(0);
  monitor_answers = false;
  wait(11);
  monitor_answers = true;
  wait(2);
  EXPECT_EQ(reason(), unwatched);
}

TEST_F(NodeTest, ACardThatMovesIntoAnEmptiedSlotReplacesNothing) {
  inventory.gpus = {card(0, 0), card(2, 1)};
  stop_and_start();
  EXPECT_EQ(reason(1), missing);
  inventory.gpus = {card(0, 0), card(7, 1), card(2, 2)};
  stop_and_start();
  EXPECT_EQ(gpu(1).uuid(), "GPU-7");
  EXPECT_EQ(node().cards().selected().size(), 3);
}

TEST_F(NodeTest, TheFirstAndTheLatestIncidentsAreKept) {
  leave_no_gpu_to_ask();
  const std::string first = mismatch(0);
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < 500; ++i) mismatch(0);
    const Standing& standing = gpu().standing;
    EXPECT_EQ(standing.incidents.size(), kFirstIncidents + kLatestIncidents + (round > 0 ? kClearedIncidents : 0));
    EXPECT_EQ(standing.incidents.front().id == first, round < 2);
    EXPECT_EQ(standing.incident_count(), round == 0 ? 501 : 500);
    EXPECT_LT(standing.entries.size(), 5);
    clear(0);
  }
}

TEST_F(NodeTest, ASlowGpuIsOnlyAWarning) {
  config.kernels = {"fp32"};
  inventory.gpus.push_back(card(3, 3));
  inventory.gpus.back().identity.model = "another";
  for (const auto& [speed, slow] : {std::pair(91.0, false), {89.0, true}}) {
    stop_and_start();
    for (size_t i = 0; i < 4; ++i)
      hear(i, Result{.trial = trial_in("fp32"),
                     .tally = {1, 0},
                     .throughput = i % 3 == 0 ? speed : 100,
                     .covers = true,
                     .sms = "1111"});
    node().judge_all();
    EXPECT_EQ(reason(), none);
    for (size_t i = 0; i < 4; ++i) EXPECT_EQ(!gpu(i).review.slow_checks.empty(), slow && i == 0);
  }
}

}  // namespace
}  // namespace gpusoak
