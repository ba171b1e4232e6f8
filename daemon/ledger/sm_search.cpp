#include "daemon/ledger/sm_search.h"

#include <algorithm>
#include <numeric>

namespace gpusoak {
namespace {

/// With every SM open, for a first idea of the rate.
constexpr uint64_t kFirstFailures = 3;
/// The failures that should have come by then: to look elsewhere, and to believe that none will.
constexpr double kSeemsRight = 5;
constexpr double kIsRight = 25;
/// A confirmation needs failures in several turns, and ends if they have become this much rarer.
constexpr double kMostRarer = 50;
constexpr uint32_t kFailingTurns = 5;
constexpr uint32_t kMostRefusals = 3;
/// With half of the SMs closed, cuBLASLt is eleven times slower.
constexpr uint32_t kLargestShareClosed = 4;

Placement without(const Placement& sms, const Placement& others) {
  Placement rest;
  std::ranges::set_difference(sms, others, std::back_inserter(rest));
  return rest;
}

class Searcher {
 public:
  explicit Searcher(const SmSearch& search) : search_(search), candidates_(search.sm_count) {
    std::iota(candidates_.begin(), candidates_.end(), 0);
    for (const auto& [closed, tally, failing_batches, refusals] : search.placements) {
      if (tally.failures == 0) continue;
      failing_ += tally;
      candidates_ = without(candidates_, closed);
    }
  }

  SearchState state() const {
    if (search_.at({}).tally.failures < kFirstFailures) return {};
    if (candidates_.empty()) return {SearchState::no_single_sm};
    return candidates_.size() == 1 ? confirm(candidates_.front()) : narrow();
  }

 private:
  double failures_due(const Tally& tally) const { return static_cast<double>(tally.trials) * failing_.ratio(); }

  SearchState narrow() const {
    Placement likely = candidates_;
    std::optional<PlacedTally> least_tried;
    for (const PlacedTally& placed : search_.placements) {
      if (placed.tally.failures > 0 || failures_due(placed.tally) < kSeemsRight) continue;
      likely = without(likely, without(likely, placed.closed));
      if (!least_tried || placed.tally.trials < least_tried->tally.trials) least_tried = placed;
    }
    // One of the placements has been right by luck, or several SMs are faulty.
    if (likely.empty() && least_tried && failures_due(least_tried->tally) < kIsRight)
      return {.closed = least_tried->closed};
    if (likely.empty()) return {SearchState::no_single_sm};
    if (likely.size() == 1) return close_first_of(without(candidates_, likely));
    likely.resize(likely.size() / 2);
    return close_first_of(likely);
  }

  SearchState close_first_of(Placement sms) const {
    sms.resize(std::min<size_t>(sms.size(), std::max(1U, search_.sm_count / kLargestShareClosed)));
    for (; !sms.empty(); sms.resize(sms.size() / 2)) {
      const PlacedTally placed = search_.at(sms);
      if (placed.refusals < kMostRefusals || placed.tally.trials > 0) return {.closed = sms};
    }
    return {SearchState::unconfinable};
  }

  /// The two take turns, since a fault that has merely ceased would also leave one candidate.
  SearchState confirm(uint32_t sm) const {
    const Placement another{(sm + search_.sm_count / 2) % search_.sm_count};
    const Tally with = search_.at(another).tally;
    const Tally without = search_.at({sm}).tally;
    if (without.trials < with.trials) return close_first_of({sm});
    if (search_.at(another).failing_batches >= kFailingTurns &&
        chance_of_all_on_one_side(with, without.trials) < kBlameLevel / search_.sm_count)
      return {SearchState::found, {sm}, with, without};
    const bool has_ceased = failures_due(with) > kMostRarer * (1 + static_cast<double>(with.failures));
    return has_ceased ? SearchState{SearchState::no_single_sm} : close_first_of(another);
  }

  const SmSearch& search_;
  Placement candidates_;
  Tally failing_;
};

}  // namespace

PlacedTally SmSearch::at(const Placement& closed) const {
  const auto found = std::ranges::find(placements, closed, &PlacedTally::closed);
  return found != placements.end() ? *found : PlacedTally{closed};
}

SmSearch& SmSearch::operator+=(const SmSearch& more) {
  for (const PlacedTally& placed : more.placements) {
    auto known = std::ranges::find(placements, placed.closed, &PlacedTally::closed);
    if (known == placements.end()) known = placements.insert(known, {placed.closed});
    known->tally += placed.tally;
    known->failing_batches += placed.failing_batches;
    known->refusals += placed.refusals;
  }
  return *this;
}

SearchState state_of(const SmSearch& search) { return Searcher(search).state(); }

}  // namespace gpusoak
