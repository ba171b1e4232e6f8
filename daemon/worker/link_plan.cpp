#include "daemon/worker/link_plan.h"

#include <algorithm>

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

constexpr auto kAloneTime = 25ms;
constexpr auto kTogetherTime = 500ms;
constexpr uint32_t kLaterHotRounds = 10;

/// As many cards run at once as one can have peers. On a larger node, the cards of a group change with each pass.
std::vector<std::vector<Pair>> groups_of(std::span<const Pair> pairs, size_t cards, uint32_t pass) {
  const auto group_of = [&](uint32_t card) { return (card + pass) % cards / kMostPeers; };
  std::vector<std::vector<Pair>> groups((cards + kMostPeers - 1) / kMostPeers);
  for (const Pair& pair : pairs) {
    if (group_of(pair.from) == group_of(pair.to)) groups[group_of(pair.from)].push_back(pair);
  }
  std::erase_if(groups, [](const std::vector<Pair>& group) { return group.empty(); });
  return groups;
}

}  // namespace

std::vector<LinkStep> plan_link_pass(const LinkOrder& order, std::span<const Pair> working, uint32_t pass) {
  std::vector<LinkStep> steps;
  for (const Pair& pair : working) {
    for (const LinkCheck check : order.checks) steps.push_back({check, {pair}, kAloneTime});
  }
  const uint32_t rounds = pass > 0 && order.hot ? kLaterHotRounds : 1;
  for (const std::vector<Pair>& group : groups_of(working, order.uuids.size(), pass)) {
    for (uint32_t round = 0; round < rounds; ++round) {
      for (const LinkCheck check : order.checks) steps.push_back({check, group, kTogetherTime, true});
    }
  }
  return steps;
}

}  // namespace gpusoak
