#include "daemon/ledger/diagnosis.h"

#include <functional>
#include <numeric>

#include "daemon/worker/result.h"
#include "tests/unit/support.h"

namespace gpusoak {
namespace {

constexpr uint32_t kSms = 132;

struct Place {
  uint32_t sm;
  uint32_t tile;
  uint32_t slot;
};

/// A batch of 1000 trials on the first `sms` SMs, with one failure.
void add_failure(Evidence& evidence, uint32_t sms, const Place& place) {
  Job job = first_variant(PaperDevice(), "rmsd");
  job.launch.grid = sms;
  Outcome outcome{
      .trials = 1000, .failures = 1, .first_wrong = WrongTile{.slot = place.slot, .tile = place.tile, .sm = place.sm}};
  std::fill_n(outcome.spread.sm_tiles, sms, 1000);
  outcome.spread.sm_wrong_tiles[place.sm] = 1;
  outcome.spread.wrong_by_tile[place.tile] = 1;
  evidence.add({outcome.trials, outcome.failures}, evidence_of(job, outcome));
}

Place anywhere(Dice& dice, uint32_t sms) { return {dice.below(sms), dice.below(31), dice.below(sms)}; }

Diagnosis diagnosis_of(int failures, const std::function<void(Place&)>& confine) {
  Dice dice(1);
  Evidence evidence;
  for (int i = 0; i < failures; ++i) {
    Place place = anywhere(dice, kSms);
    confine(place);
    add_failure(evidence, kSms, place);
  }
  return diagnose(evidence).value_or(Diagnosis());
}

TEST(Diagnosis, NamesWhatTheFailuresFollow) {
  EXPECT_EQ(diagnosis_of(1, [](Place&) {}).follows, "not_seen_again");
  EXPECT_EQ(diagnosis_of(40, [](Place&) {}).follows, "whole_gpu");
  EXPECT_EQ(diagnosis_of(8, [](Place& place) { place.tile = 5; }).follows, "data");
  EXPECT_EQ(diagnosis_of(8, [](Place& place) { place.slot = 9; }).follows, "address");
  const Diagnosis one_sm = diagnosis_of(8, [](Place& place) { place.sm = 17; });
  EXPECT_EQ(one_sm.follows, "sm");
  EXPECT_EQ(one_sm.suspect_sms, std::vector<uint32_t>{17});
}

TEST(Diagnosis, TwoFailuresOnOneSmAreNotEnoughAndThreeAre) {
  EXPECT_TRUE(diagnosis_of(2, [](Place& place) { place.sm = 17; }).suspect_sms.empty());
  EXPECT_FALSE(diagnosis_of(3, [](Place& place) { place.sm = 17; }).suspect_sms.empty());
}

TEST(Diagnosis, NamesEverySmThatFailsHoweverManyThereAre) {
  for (const uint32_t bad : {2U, 14U, 66U, 100U}) {
    std::vector<uint32_t> expected(bad);
    std::iota(expected.begin(), expected.end(), 0);
    Dice dice(bad);
    const auto among_the_bad = [&](Place& place) { place.sm = dice.below(bad); };
    EXPECT_EQ(diagnosis_of(static_cast<int>(20 * bad), among_the_bad).suspect_sms, expected);
  }
}

TEST(Diagnosis, AnSmThatFailsOftenDoesNotHideOneThatFailsRarely) {
  int failure = 0;
  const auto mostly_one = [&](Place& place) {
    ++failure;
    place.sm = failure % 500 == 0 ? 90 : 17;
  };
  EXPECT_EQ(diagnosis_of(2000, mostly_one).suspect_sms, (std::vector<uint32_t>{17, 90}));
}

TEST(Diagnosis, IsTheSameHoweverTheBatchesWereAddedUp) {
  Dice dice(1);
  Evidence whole;
  Evidence halves[2];
  for (int failure = 0; failure < 10; ++failure) {
    Place place = anywhere(dice, kSms);
    place.sm = 17;
    add_failure(whole, kSms, place);
    add_failure(halves[failure / 5], kSms, place);
  }
  halves[0].add({5000, 5}, halves[1]);
  EXPECT_EQ(diagnose(halves[0]), diagnose(whole));
  EXPECT_EQ(whole.reruns, (Tally{9000, 9}));
}

// As in a real run, the test is repeated after every failure, and some launches reach only a few SMs.
TEST(Diagnosis, EvenlySpreadFaultsBlameAnSmInUnderOnePercentOfRuns) {
  constexpr int kRuns = 1000;
  int blamed = 0;
  for (int run = 0; run < kRuns; ++run) {
    Dice dice(run);
    Evidence evidence;
    bool named = false;
    for (int failure = 0; failure < 60; ++failure) {
      const uint32_t sms = run % 2 == 0 ? kSms : std::array{1U, 2U, 40U, kSms}[dice.below(4)];
      add_failure(evidence, sms, anywhere(dice, sms));
      named |= !diagnose(evidence).value_or(Diagnosis()).suspect_sms.empty();
    }
    blamed += named ? 1 : 0;
  }
  EXPECT_LT(blamed, kRuns / 100);
}

}  // namespace
}  // namespace gpusoak
