// The link checks, with both ends on one card.
#include "kernels/links/links.h"

#include <thread>

#include "kernels/links/cuda_crossing.h"
#include "tests/gpu/fixture.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

class LinkChecks : public OnGpu {
 protected:
  /// The same card twice, so that sender and receiver have buffers of their own.
  static Links& links() {
    static Links* const instance = open_cuda_links(std::vector<std::string>(2)).release();
    return *instance;
  }
};

TEST_F(LinkChecks, SmallLaunchesAreClean) {
  for (const LinkCheck check : kLinkChecks) {
    const std::vector<Crossing> crossings(kMostPeers, {check, {0, 1}, 7});
    for (const CrossingOutcome& outcome : links().run(crossings, 0ms, false)) {
      EXPECT_GT(outcome.trials, 0);
      EXPECT_EQ(outcome.failures, 0);
    }
  }
}

TEST_F(LinkChecks, ASelfTestPlantsItsFaultsInGraphsToo) {
  for (const FaultKind kind : kDataFaults) {
    const Crossing crossing{LinkCheck::peer_copy, {0, 0}, 5, Fault{.kind = kind}};
    const CrossingOutcome outcome = links().run({&crossing, 1}, 0ms, false).front();
    constexpr size_t kTrialsPerRound = 2 * kLanes;
    EXPECT_GT(outcome.trials, kRoundsPerGraph * kTrialsPerRound);
    EXPECT_EQ(outcome.planted, outcome.trials);
    EXPECT_EQ(outcome.failures, outcome.trials);
  }
}

TEST_F(LinkChecks, TheStopwatchLeavesOutTheHostsTimeOrGivesNone) {
  const Stopwatch stopwatch;
  const Stream stream = make_stream();
  const auto time_with_stall = [&](std::chrono::milliseconds stall) {
    return stopwatch.time(stream.get(), [&] { std::this_thread::sleep_for(stall); });
  };
  EXPECT_FALSE(time_with_stall(3 * Stopwatch::kPatience));
  EXPECT_LT(time_with_stall(20ms).value_or(1s), 10ms);
}

TEST_F(LinkChecks, ATimedCrossingHasASpeedAndStillComparesEveryTrial) {
  for (const LinkCheck check : kLinkChecks) {
    const Crossing crossing{check, {0, 1}, 5, Fault{FaultKind::bitflip, 0.2}, true};
    const CrossingOutcome outcome = links().run({&crossing, 1}, 25ms, false).front();
    EXPECT_GT(outcome.bytes_per_second, 0);
    EXPECT_GT(outcome.planted, 0);
    EXPECT_EQ(outcome.failures, outcome.planted);
  }
}

TEST_F(LinkChecks, OnlyTheCrossingWithTheFaultFailsBesideOthersAndHeat) {
  for (const LinkCheck check : kLinkChecks) {
    for (const FaultKind kind : kDataFaults) {
      const Crossing crossings[] = {{check, {0, 1}, 1}, {check, {1, 0}, 2, Fault{kind, 0.2}}, {check, {0, 0}, 3}};
      const std::vector<CrossingOutcome> outcomes = links().run(crossings, 100ms, true);
      EXPECT_EQ(outcomes[0].failures + outcomes[2].failures, 0);
      EXPECT_EQ(outcomes[1].failures, outcomes[1].planted);
      EXPECT_GT(outcomes[1].planted, 0);
      EXPECT_LT(outcomes[1].failures, outcomes[1].trials);
      const auto [index, actual] = outcomes[1].wrong_word.value_or(WrongLinkWord());
      if (kind == FaultKind::bitflip) {
        EXPECT_EQ(std::popcount(actual ^ crossings[1].data().word(index)), 1);
      }
    }
  }
}

}  // namespace
}  // namespace gpusoak
