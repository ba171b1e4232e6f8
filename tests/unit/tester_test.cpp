// No mismatch counts until the host has confirmed it.
#include "daemon/worker/tester.h"

#include "daemon/worker/mismatch.h"
#include "tests/unit/support.h"

namespace gpusoak {
namespace {

constexpr Budget kTenTrials{.trials = 10};

class TesterTest : public testing::Test {
 protected:
  size_t count(Note::Kind kind) const { return std::ranges::count(notes_, kind); }

  TemporaryFolder folder_;
  std::vector<Note::Kind> notes_;
  std::vector<Resolution> dismissals_;
  std::unique_ptr<Device> device_ = open_simulated_device({});
  GoldenPool goldens_{folder_.path(), 1, false, [this](const Note& note) { notes_.push_back(note.kind); }};
  Tester tester_{*device_, goldens_, 1, [this](const Message& message) {
                   if (const auto* note = std::get_if<Note>(&message)) notes_.push_back(note->kind);
                   if (const auto* dismissal = std::get_if<Dismissal>(&message))
                     dismissals_.push_back(dismissal->resolution);
                 }};
  Job job_ = first_variant(*device_, "stencil");
};

TEST_F(TesterTest, AWrongGoldenWithAGoodChecksumIsRebuiltAndBlamesNobody) {
  std::vector<Word> wrong = compute_golden(*job_.kernel, job_.problem);
  wrong[5] ^= 1;
  const GoldenCache cache(folder_.path());
  cache.store(*job_.kernel, job_.problem, wrong);

  Prepared prepared = tester_.prepare(job_);
  const Finding first = tester_.run(prepared, kTenTrials);
  EXPECT_FALSE(first.mismatch);
  EXPECT_EQ(first.tally().trials, 0);
  EXPECT_EQ(count(Note::golden_rebuilt), 1);
  EXPECT_EQ(dismissals_, std::vector{Resolution::explained});
  const Tally second = tester_.run(prepared, kTenTrials).tally();
  EXPECT_EQ(second.trials, 10);
  EXPECT_EQ(second.failures, 0);
  EXPECT_NE(cache.load(*job_.kernel, job_.problem).entry.value_or(GoldenCache::Entry{0, wrong}).words, wrong);
}

TEST_F(TesterTest, AGoldenDamagedOnTheDeviceBlamesNobody) {
  Prepared prepared = tester_.prepare(job_);
  prepared.batch->expect(std::vector<Word>(prepared.golden->words.size()));
  EXPECT_EQ(tester_.run(prepared, kTenTrials).tally().failures, 0);
  EXPECT_EQ(dismissals_, std::vector{Resolution::unresolved});
  EXPECT_EQ(tester_.run(prepared, kTenTrials).tally().trials, 10);
}

TEST_F(TesterTest, AMismatchHasItsWordsAndBits) {
  job_.fault = Fault{.kind = FaultKind::stuck};
  Prepared prepared = tester_.prepare(job_);
  const Mismatch mismatch = tester_.run(prepared, kTenTrials).mismatch.value_or(Mismatch());
  ASSERT_EQ(mismatch.wrong_words.size(), 1);
  EXPECT_EQ(mismatch.wrong_words[0].xor_mask, "0x00000008");
  EXPECT_EQ(mismatch.flipped_bits[3], 1);
  EXPECT_FALSE(mismatch.unwritten);
}

/// Sets one word of one SM's tile, in the first batches only.
class Dissenter final : public Batch {
 public:
  Dissenter(std::unique_ptr<Batch> honest, Word mask, int batches)
      : honest_(std::move(honest)), mask_(mask), batches_(batches) {}

  void expect(std::span<const Word> golden) override { honest_->expect(golden); }
  Sample sample() override { return honest_->sample(); }
  Outcome run(const Budget& /*budget*/, uint64_t salt) override {
    Outcome outcome = honest_->run(kTenTrials, salt);
    if (batches_ == 0) return outcome;
    --batches_;
    outcome.failures = outcome.spread.sm_wrong_tiles[3] = 1;
    outcome.first_wrong = {.sm = 3, .words = tile, .majority = tile};
    outcome.first_wrong->words[0] ^= mask_;
    return outcome;
  }

  std::vector<Word> tile;

 private:
  std::unique_ptr<Batch> honest_;
  Word mask_;
  int batches_;
};

TEST_F(TesterTest, ADissentCountsIfItIsBeyondTheBoundsOrComesAgain) {
  constexpr Word kLastBit = 1;
  constexpr Word kExponentBit = 1 << 30;
  for (const Job& job : {first_variant(*device_, "approximate"), first_fresh(*device_, "approximate")}) {
    for (const auto& [mask, batches, counts] :
         {std::tuple(kLastBit, 1, false), {kExponentBit, 1, true}, {kLastBit, 2, true}}) {
      // A fresh trial is replayed by a new batch, which this one can't reach.
      if (job.data == Data::fresh && batches == 2) continue;
      dismissals_.clear();
      Prepared prepared = tester_.prepare(job);
      auto dissenter = std::make_unique<Dissenter>(std::move(prepared.batch), mask, batches);
      dissenter->tile.resize(job.shape().tile_words);
      compute_tile(*job.kernel, prepared.job.problem, 0, dissenter->tile);
      prepared.batch = std::move(dissenter);
      EXPECT_EQ(tester_.run(prepared, kTenTrials).mismatch.has_value(), counts);
      EXPECT_EQ(dismissals_, counts ? std::vector<Resolution>() : std::vector{Resolution::dissent});
    }
  }
}

TEST_F(TesterTest, ALibrarysMismatchSaysWhetherItRepeats) {
  Job job = first_variant(*device_, "gemm_fp32");
  for (const FaultKind kind : {FaultKind::stuck, FaultKind::bitflip}) {
    job.fault = Fault{.kind = kind};
    Prepared prepared = tester_.prepare(job);
    EXPECT_EQ(tester_.run(prepared, kTenTrials).mismatch.value_or(Mismatch()).repeats, kind == FaultKind::stuck);
  }
}

TEST_F(TesterTest, TheMajorityWinsAndTheHostBoundsIt) {
  const Job job = first_variant(*device_, "approximate");
  const std::vector<Word> golden = compute_golden(*job.kernel, job.problem);
  Sample sample = device_->prepare(job)->sample();
  sample.words[0] ^= 1;
  Winner winner = elect(job, sample).front();
  EXPECT_FALSE(compare_on_host(job, winner, tile_in(golden, winner)));
  Word& word = *std::ranges::find_if(winner.words, [](Word bits) { return std::isnormal(bits_as<float>(bits)); });
  word ^= 1;
  EXPECT_FALSE(compare_on_host(job, winner, tile_in(golden, winner), true));
  word ^= 1 << 12;
  EXPECT_TRUE(compare_on_host(job, winner, tile_in(golden, winner), true));
}

TEST_F(TesterTest, SmsThatAllDifferHaveNoMajority) {
  const Kernel& kernel = *find_kernel("mma_bf16");
  const Job job = full_waves(*device_, kernel, kernel.forms.front(), 1, 3);
  Sample sample = device_->prepare(job)->sample();
  EXPECT_TRUE(std::ranges::all_of(elect(job, sample), &Winner::has_majority));
  for (uint32_t slot = 0; slot < sample.stamps.size(); ++slot)
    sample.words[size_t{slot} * job.shape().tile_words] = slot;
  EXPECT_TRUE(std::ranges::none_of(elect(job, sample), &Winner::has_majority));
}

TEST_F(TesterTest, ABlindComparisonIsFoundOut) {
  Prepared prepared = tester_.prepare(job_);
  EXPECT_NO_THROW(tester_.test_comparison(prepared));
  prepared.job.only_tile = 1000;
  EXPECT_THROW(tester_.test_comparison(prepared), DeviceError);
}

TEST_F(TesterTest, SeedsRollAndTheCacheDoesNotGrow) {
  const uint64_t first = goldens_.current(*job_.kernel, job_.problem)->problem.seed;
  for (int i = 0; i < 5; ++i) goldens_.roll();
  const auto rolled = goldens_.current(*job_.kernel, job_.problem);
  EXPECT_NE(rolled->problem.seed, first);
  EXPECT_EQ(rolled->words, compute_golden(*job_.kernel, rolled->problem));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_.path()), {}), 1);

  GoldenPool later_run(folder_.path(), 2, false, {});
  EXPECT_EQ(later_run.current(*job_.kernel, job_.problem)->problem.seed, first);
  GoldenPool seeded_run(folder_.path(), 2, true, {});
  EXPECT_NE(seeded_run.current(*job_.kernel, job_.problem)->problem.seed, first);
}

}  // namespace
}  // namespace gpusoak
