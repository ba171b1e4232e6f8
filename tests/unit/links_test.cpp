#include <gtest/gtest.h>

#include "daemon/ledger/link_blame.h"
#include "daemon/worker/link_plan.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

LinkOrder order_of(size_t cards) {
  return {
      .uuids = std::vector<std::string>(cards), .checks = {LinkCheck::peer_copy, LinkCheck::peer_access}, .hot = true};
}

LinkFailures clean_node(uint32_t cards) {
  LinkFailures failures;
  for (const auto& [from, to] : pairs_of(order_of(cards))) failures[{std::to_string(from), std::to_string(to)}] = 0;
  return failures;
}

TEST(LinkPlan, AFirstPassRunsEachPairAloneAndAllTogetherInFourSecondsOfBatches) {
  const LinkOrder order = order_of(8);
  std::map<std::tuple<LinkCheck, bool, uint32_t, uint32_t>, int> runs;
  std::chrono::microseconds total{0};
  for (const LinkStep& step : plan_link_pass(order, pairs_of(order), 0)) {
    EXPECT_EQ(step.pairs.size(), step.together ? 56 : 1);
    for (const auto& [from, to] : step.pairs) ++runs[{step.check, step.together, from, to}];
    total += step.time;
  }
  EXPECT_EQ(runs.size(), 2 * 2 * 56);
  EXPECT_LT(total, 4s);
}

TEST(LinkPlan, NoCardEverHasMorePeersThanCudaAllows) {
  for (const size_t cards : {9, 10, 16, 20}) {
    LinkOrder order = order_of(cards);
    order.loopback = true;
    for (const LinkStep& step : plan_link_pass(order, pairs_of(order), 3)) {
      std::map<uint32_t, size_t> receivers;
      for (const Pair& pair : step.pairs) EXPECT_LE(++receivers[pair.from], kMostPeers);
    }
  }
}

TEST(LinkBlame, NeedsSeveralPartnersThatAreCleanElsewhereAndEnoughFailures) {
  LinkFailures failures = clean_node(4);
  failures[{"0", "1"}] = 100;
  EXPECT_TRUE(partners_that_blame("0", failures).empty());
  failures[{"2", "0"}] = 1;
  EXPECT_EQ(partners_that_blame("0", failures), (std::vector<std::string>{"1", "2"}));
  EXPECT_TRUE(partners_that_blame("1", failures).empty());
  failures[{"0", "1"}] = 1;
  EXPECT_TRUE(partners_that_blame("0", failures).empty());
  failures[{"0", "1"}] = failures[{"2", "3"}] = 100;
  EXPECT_TRUE(partners_that_blame("0", failures).empty());
}

TEST(LinkBlame, PartnersWhoseOtherLinksAreUntestedProveNothing) {
  EXPECT_TRUE(partners_that_blame("0", {{{"0", "1"}, 100}, {{"0", "2"}, 100}}).empty());
}

TEST(LinkBlame, ASwitchThatSpoilsLinksAtRandomHardlyEverGetsACardBlamed) {
  const std::vector<Pair> pairs = pairs_of(order_of(8));
  int accusations = 0;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Dice dice(seed);
    LinkFailures failures = clean_node(8);
    for (int fault = 0; fault < 12; ++fault) {
      const auto [from, to] = pairs[dice.below(56)];
      ++failures[{std::to_string(from), std::to_string(to)}];
      accusations += partners_that_blame(std::to_string(from), failures).empty() ? 0 : 1;
    }
  }
  EXPECT_EQ(accusations, 0);
}

}  // namespace
}  // namespace gpusoak
