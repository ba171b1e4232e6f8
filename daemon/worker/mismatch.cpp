#include "daemon/worker/mismatch.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "daemon/support/text.h"
#include "daemon/worker/golden_cache.h"

namespace gpusoak {
namespace {

/// Of a tile that the host computes word by word. One word can take it tens of milliseconds.
constexpr uint32_t kWordsComputed = 3;

}  // namespace

std::vector<uint32_t> sms_with_any(std::span<const uint32_t> counts) {
  std::vector<uint32_t> sms;
  for (uint32_t sm = 0; sm < counts.size(); ++sm) {
    if (counts[sm] > 0) sms.push_back(sm);
  }
  return sms;
}

std::optional<Mismatch> compare_on_host(const Job& job, const WrongTile& tile, std::span<const Word> expected,
                                        bool bounds_only) {
  Mismatch mismatch{.trial = tile.trial, .slot = tile.slot, .tile = tile.tile};
  for (uint32_t offset = 0; offset < expected.size(); ++offset) {
    const Word actual = tile.words[offset];
    if (actual == expected[offset]) continue;
    if (bounds_only && std::get<SmsVote>(job.variant().answer).within_bounds(offset, expected[offset], actual))
      continue;
    mismatch.add_word(offset, expected[offset], actual);
  }
  if (mismatch.wrong_word_count == 0) return std::nullopt;
  mismatch.fingerprint = seed_text(checksum(tile.words, tile.tile));
  mismatch.explanation = job.kernel->explain(job.problem, expected, tile.words);
  if (bounds_only) mismatch.explanation = "most SMs agree on a result outside the error bounds";
  if (tile.sm != kNoSm && tile.partner_sm != kNoSm) {
    mismatch.explanation = fmt::format("word {} is wrong in the cluster of SMs {} and {}",
                                       mismatch.wrong_words.front().offset, tile.sm, tile.partner_sm);
  }
  return mismatch;
}

bool is_beyond_bounds(const Job& job, const WrongTile& tile, std::span<const Word> reference) {
  return job.variant().votes() && compare_on_host(job, tile, reference, true);
}

std::span<const Word> tile_in(std::span<const Word> golden, const WrongTile& tile) {
  return golden.subspan(tile.tile * tile.words.size(), tile.words.size());
}

std::vector<Winner> elect(const Job& job, const Sample& sample) {
  const Progress first_trial{job.problem.seed, 0};
  Frame frame = job.frame();
  frame.progress = &first_trial;
  std::vector<Winner> winners(frame.tiles);
  std::vector<std::set<uint32_t>> electorates(frame.tiles);
  std::vector<size_t> most_votes(frame.tiles);
  std::map<uint64_t, std::set<uint32_t>> voters;
  for (uint32_t slot = 0; slot < frame.slots; ++slot) {
    const uint32_t tile = frame.tile_of(slot);
    const auto words = std::span(sample.words).subspan(size_t{slot} * frame.tile_words, frame.tile_words);
    auto& sms = voters[checksum(words, tile)];
    sms.insert(sample.stamps[slot]);
    electorates[tile].insert(sample.stamps[slot]);
    if (sms.size() <= most_votes[tile]) continue;
    most_votes[tile] = sms.size();
    winners[tile] = {{.slot = slot, .tile = tile, .words = {words.begin(), words.end()}}};
  }
  for (uint32_t tile = 0; tile < frame.tiles; ++tile)
    winners[tile].has_majority = most_votes[tile] > std::max<size_t>(1, electorates[tile].size() / 2);
  return winners;
}

std::vector<Word> settle_dispute(const Job& trial, const WrongTile& dissent) {
  std::vector<uint32_t> disputed;
  for (uint32_t offset = 0; offset < dissent.words.size() && disputed.size() < kWordsComputed; ++offset) {
    if (dissent.words[offset] != dissent.majority[offset]) disputed.push_back(offset);
  }
  std::vector<Word> words = dissent.majority;
  compute_words(*trial.kernel, trial.problem, dissent.tile, disputed, words);
  return words;
}

std::optional<Mismatch> audit(const Job& trial, std::span<const Word> agreed) {
  const WrongTile tile{.tile = static_cast<Word>(trial.problem.seed) % trial.shape().tiles,
                       .words = {agreed.begin(), agreed.end()}};
  Dice dice(trial.problem.seed);
  std::vector<uint32_t> offsets(kWordsComputed);
  for (uint32_t& offset : offsets) offset = dice.below(static_cast<uint32_t>(agreed.size()));
  std::vector<Word> expected = tile.words;
  compute_words(*trial.kernel, trial.problem, tile.tile, offsets, expected);
  return compare_on_host(trial, tile, expected, trial.variant().votes());
}

}  // namespace gpusoak
