#include "daemon/ledger/sm_search.h"

#include <gtest/gtest.h>

namespace gpusoak {
namespace {

constexpr uint32_t kSearchedSms = 132;

/// The rate of failures under a placement in a batch with this number, or nothing if the fence doesn't hold.
using Behaviour = std::function<std::optional<double>(const Placement&, int)>;

struct SearchEnd {
  SearchState state;
  uint64_t trials = 0;
};

SearchEnd search_with(const Behaviour& behaviour, uint64_t seed) {
  Dice dice(seed);
  SmSearch search{.sm_count = kSearchedSms};
  SearchEnd end;
  for (int batch = 0; batch < 5000 && end.state.kind == SearchState::under_way; ++batch) {
    EXPECT_LE(end.state.closed.size(), kSearchedSms / 4);
    PlacedTally placed{end.state.closed};
    const std::optional<double> rate = behaviour(placed.closed, batch);
    placed.refusals = rate ? 0 : 1;
    for (int trial = 0; rate && trial < 20; ++trial) placed.tally += {1, dice.unit() < *rate ? 1U : 0U};
    placed.failing_batches = placed.tally.failures > 0 ? 1 : 0;
    end.trials += placed.tally.trials;
    search += {.placements = {placed}};
    end.state = state_of(search);
  }
  return end;
}

bool is_open(const Placement& closed, uint32_t sm) { return !std::ranges::binary_search(closed, sm); }

TEST(SmSearch, FindsAnySmInFewTrials) {
  uint64_t trials = 0;
  for (uint32_t sm = 0; sm < kSearchedSms; ++sm) {
    const SearchEnd end = search_with([&](const Placement& closed, int) { return is_open(closed, sm) ? 0.05 : 0; }, sm);
    ASSERT_EQ(std::tie(end.state.kind, end.state.closed), std::tuple(SearchState::found, Placement{sm}));
    EXPECT_TRUE(end.state.with.failures >= 5 && end.state.without.failures == 0);
    trials += end.trials;
  }
  EXPECT_LT(trials / kSearchedSms, 2000);
}

TEST(SmSearch, NamesNoSmWhereNoneIsToBlameAlone) {
  const Behaviour behaviours[] = {
      [](const Placement&, int) { return 0.05; },
      [](const Placement& closed, int) { return is_open(closed, 16) || is_open(closed, 17) ? 0.05 : 0; },
      [](const Placement& closed, int) { return is_open(closed, 3) || is_open(closed, 90) ? 0.05 : 0; },
      // A race that any fence hides, and one that closing any of some SMs hides.
      [](const Placement& closed, int) { return closed.empty() ? 0.5 : 0; },
      [](const Placement& closed, int) { return closed.empty() || closed.front() > 5 ? 0.2 : 0; }};
  for (const Behaviour& behaviour : behaviours) {
    for (uint64_t seed = 0; seed < 10; ++seed)
      EXPECT_EQ(search_with(behaviour, seed).state.kind, SearchState::no_single_sm);
  }
}

TEST(SmSearch, AFaultOfTheWholeCardThatCeasesNamesNoSm) {
  for (int last = 1; last < 25; ++last) {
    const auto behaviour = [&](const Placement&, int batch) { return batch < last ? 1 : 0; };
    EXPECT_NE(search_with(behaviour, 1).state.kind, SearchState::found) << last;
  }
}

TEST(SmSearch, ClosesFewerSmsIfItMustAndSaysWhenItCanCloseNone) {
  const auto allowing = [](size_t most) {
    return [most](const Placement& closed, int) {
      return closed.size() > most ? std::nullopt : std::optional(is_open(closed, 77) ? 0.3 : 0);
    };
  };
  EXPECT_EQ(search_with(allowing(4), 1).state.closed, Placement{77});
  EXPECT_EQ(search_with(allowing(0), 1).state.kind, SearchState::unconfinable);
}

}  // namespace
}  // namespace gpusoak
