#include <gtest/gtest.h>

#include "capsules/capture/stream_order.cpp"  // NOLINT(bugprone-suspicious-include): only the capture library has it
#include "capsules/format/node_order.h"
#include "capsules/format/ranges.h"
#include "capsules/player/drafts.h"
#include "capsules/player/in_turn.h"
#include "capsules/player/simulated_stepper.h"
#include "daemon/worker/atomics.h"
#include "tests/capsules/simulated_capsule.h"

namespace gpusoak {
namespace {

using Nodes = std::vector<uint32_t>;

class StreamOrderTest : public testing::Test {
 protected:
  Nodes issue(const StreamName& stream) {
    Nodes after = order.predecessors(stream);
    order.issue(stream, count++);
    std::ranges::sort(after);
    return after;
  }

  StreamOrder order;
  uint32_t count = 0;
  StreamName legacy;
  StreamName blocking{1, StreamName::blocking};
  StreamName other_blocking{2, StreamName::blocking};
  StreamName free{3, StreamName::non_blocking};
};

TEST_F(StreamOrderTest, OnlyBlockingStreamsTakeTurnsWithTheLegacyOne) {
  EXPECT_EQ(issue(blocking), Nodes());
  EXPECT_EQ(issue(other_blocking), Nodes());
  EXPECT_EQ(issue(free), Nodes());
  EXPECT_EQ(issue(legacy), (Nodes{0, 1}));
  EXPECT_EQ(issue(free), Nodes{2});
  EXPECT_EQ(issue(blocking), (Nodes{0, 1, 3}));
}

TEST_F(StreamOrderTest, AnEventHoldsWhatCameBeforeItsRecording) {
  issue(blocking);
  order.record(9, blocking);
  issue(blocking);
  order.wait(free, 9);
  order.wait(free, 8);
  EXPECT_EQ(issue(free), Nodes{0});
  order.host_waits_for(free);
  EXPECT_EQ(issue(other_blocking), (Nodes{0, 2}));
  order.host_waits_for_all();
  EXPECT_EQ(issue(free), (Nodes{1, 2, 3}));
}

TEST(NodeOrder, KeepsEveryWaitAndAddsNoneWhileThereAreStreams) {
  Dice dice(1);
  for (int round = 0; round < 100; ++round) {
    std::vector<CapsuleNode> nodes(round % 2 == 0 ? 30 : 150);
    std::vector<std::set<uint32_t>> ancestors(nodes.size());
    for (uint32_t node = 1; node < nodes.size(); ++node) {
      for (uint32_t edges = dice.below(3); edges > 0; --edges) {
        const uint32_t earlier = nodes[node].after.emplace_back(dice.below(node));
        ancestors[node].insert(earlier);
        ancestors[node].insert(ancestors[earlier].begin(), ancestors[earlier].end());
      }
    }
    const NodeOrder order(nodes);
    const Nodes turns = order.with_late(dice.below(10), 10 + dice.below(20));
    for (uint32_t node = 0; node < nodes.size(); ++node) {
      for (uint32_t earlier = 0; earlier < node; ++earlier) {
        const bool waits = ancestors[node].contains(earlier);
        ASSERT_TRUE(order.is_before(earlier, node) == waits || (!waits && nodes.size() > NodeOrder::kMostStreams));
        ASSERT_TRUE(!waits || std::ranges::find(turns, earlier) < std::ranges::find(turns, node));
      }
    }
  }
}

TEST(Draft, BecomesAStepThatGivesItsDigestsAgainFromTheLeastMemory) {
  Recording step = simulated_draft();
  const std::unique_ptr<Stepper> stepper = load_simulated_stepper(step);
  finish_step(*stepper, step, [] {});
  const Capsule& capsule = step.capsule;
  EXPECT_EQ(std::ranges::count(capsule.nodes, true, &CapsuleNode::varies), 1);
  EXPECT_EQ(std::pair(capsule.nodes[3].outputs, step.data[3].size()),
            std::pair(std::vector<BufferRange>{{0, 3072, 256}}, size_t{256}));
  // The fill leaves holes, which the copy overwrites. The varying node's output is scratch memory.
  EXPECT_EQ(capsule.restored, (std::vector<BufferRange>{{0, 0, 4}, {0, 512, 256}, {0, 2048, 200}}));

  const StepPieces pieces(capsule);
  stepper->restore(capsule.restored);
  EXPECT_FALSE(play_in_turn(*stepper, step, pieces, {.expected = step.digests}).wrong_node);
  stepper->restore(capsule.restored);
  stepper->fill({0, 100, 1}, 0);
  EXPECT_EQ(play_in_turn(*stepper, step, pieces, {.expected = step.digests}).wrong_node, 2);
}

TEST(Draft, APiecesDigestShowsEveryBitAndEverySwap) {
  Bytes piece(100);
  for (size_t at = 0; at < piece.size(); ++at) piece[at] = static_cast<uint8_t>(at);
  std::set<uint64_t> digests{digest_of_piece(piece)};
  for (size_t bit = 0; bit < 8 * piece.size(); ++bit) {
    Bytes changed = piece;
    changed[bit / 8] ^= 1 << bit % 8;
    digests.insert(digest_of_piece(changed));
  }
  std::swap_ranges(piece.data(), &piece[8], &piece[40]);
  digests.insert(digest_of_piece(piece));
  EXPECT_EQ(digests.size(), 802);
}

Atomics atomics_of(WatchedLoad load, bool does_vary, bool stores_after_atomic = false, bool is_off_target = false) {
  std::vector<Playback> trials;
  for (const uint32_t trial : {1, 2}) {
    load.digest = does_vary ? trial : 0;
    const AccessesSeen seen{{load}, stores_after_atomic, is_off_target ? std::set<uint32_t>{0} : std::set<uint32_t>()};
    trials.push_back({.digests = {trial}, .accesses = seen, .buffers = {{.balance = 1}}});
  }
  return judge_atomics(trials).atomics;
}

TEST(Atomics, ALoadThatVariesIsARaceUnlessAnAtomicCanHaveReachedIt) {
  using enum Atomics;
  EXPECT_EQ(atomics_of({}, false), only_order);
  EXPECT_EQ(atomics_of({}, false, false, true), unclear);
  EXPECT_EQ(atomics_of({}, true), racing_loads);
  EXPECT_EQ(atomics_of({.is_shared = true}, true, true), racing_loads);
  EXPECT_EQ(atomics_of({}, true, true), unclear);
  EXPECT_EQ(atomics_of({.reads_target = true}, true), unclear);
  EXPECT_EQ(atomics_of({.is_shared = true, .follows_atomic = true}, true), unclear);
  EXPECT_EQ(atomics_of({.is_shared = true, .follows_atomic = true, .feeds_atomic = true}, true), only_order);
}

/// Of two trials with different results.
AtomicsFinding finding_of(const AccessesSeen& first, const AccessesSeen& second) {
  const std::vector<Playback> trials{{.digests = {1}, .accesses = first, .buffers = {{.balance = 1}}},
                                     {.digests = {2}, .accesses = second, .buffers = {{.balance = 1}}}};
  return judge_atomics(trials);
}

TEST(Atomics, ASumInSharedMemoryExplainsPlainOutputsOnlyIfItHasVaried) {
  const auto with_sum = [](uint32_t sums, bool feeds_atomic = false) {
    return AccessesSeen{.loads = {{.is_shared = true, .feeds_atomic = feeds_atomic, .sums = sums}},
                        .buffers_off_target = {0}};
  };
  EXPECT_EQ(finding_of(with_sum(1), with_sum(2)).atomics, Atomics::only_order);
  EXPECT_EQ(finding_of(with_sum(1), with_sum(1)).atomics, Atomics::unclear);
  EXPECT_EQ(finding_of(with_sum(1, true), with_sum(2, true)).atomics, Atomics::unclear);
}

TEST(Atomics, AStoreRacesOnlyIfTheAtomicsThatItOverwritesVary) {
  const auto overwriting = [](uint32_t digest) { return AccessesSeen{.stores = {{0x40, digest}}}; };
  for (const AccessesSeen& first : {AccessesSeen(), overwriting(1)}) {
    const AtomicsFinding finding = finding_of(first, overwriting(2));
    EXPECT_EQ(finding.atomics, Atomics::racing_stores);
    EXPECT_EQ(finding.racing, std::vector<uint32_t>{0x40});
  }
  // The kernel orders them by other means than a barrier of the whole block.
  EXPECT_EQ(finding_of(overwriting(1), overwriting(1)).atomics, Atomics::only_order);
}

}  // namespace
}  // namespace gpusoak
