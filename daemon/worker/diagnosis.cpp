#include "daemon/worker/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gpusoak {
namespace {

template <class Counts>
uint64_t sum(const Counts& counts) {
  return std::accumulate(std::begin(counts), std::end(counts), uint64_t{0});
}

}  // namespace

void Concentration::add(std::span<const uint32_t> wrong, std::span<const uint32_t> exposure) {
  observed_.resize(wrong.size());
  expected_.resize(wrong.size());
  if (sum(exposure) == 0) return;
  const double rate = static_cast<double>(sum(wrong)) / static_cast<double>(sum(exposure));
  for (size_t place = 0; place < wrong.size(); ++place) {
    observed_[place] += wrong[place];
    expected_[place] += rate * exposure[place];
  }
}

uint64_t Concentration::total() const { return sum(observed_); }

void Evidence::add(const Job& job, const Outcome& outcome) {
  const bool first = all_.trials == 0;
  all_ += {outcome.trials, outcome.failures};
  if (!first) reruns_ += {outcome.trials, outcome.failures};
  if (!outcome.first_wrong) return;
  const Spread& spread = outcome.spread;
  const Frame frame = job.frame();
  by_sm_.add(spread.sm_wrong_tiles, spread.sm_tiles);

  if (first) problem_ = job.problem;
  if (job.data == Data::cached && job.problem == problem_ && frame.slots >= frame.tiles) {
    std::array<uint32_t, Spread::kTileClasses> exposure{};
    for (uint32_t tile = 0; tile < frame.tiles; ++tile) ++exposure[tile % exposure.size()];
    by_tile_.add(spread.wrong_by_tile, exposure);
  }

  const uint64_t slot_bytes =
      job.form->fills_workspace() ? job.shape().workspace_bytes_per_slot : frame.tile_words * sizeof(Word);
  const uint64_t address = outcome.first_wrong->slot * slot_bytes;
  if (first) address_ = address;
  one_address_ = one_address_ && address == address_ && spread.wrong_elsewhere == 0;
  chance_of_one_address_ *= std::pow(frame.slots, (first ? 1.0 : 0.0) - outcome.failures);
}

Diagnosis Evidence::diagnosis() const {
  const auto conclude = [&](const char* follows, std::string text) {
    return Diagnosis{follows, {}, reruns_, std::move(text)};
  };
  if (one_address_ && chance_of_one_address_ < kBlameLevel) {
    return conclude("address",
                    fmt::format("follows an address: all {} failures were in the tile at byte {:#x} of the buffer",
                                all_.failures, address_));
  }
  if (const std::vector<size_t> sms = by_sm_.suspects(); !sms.empty()) {
    uint64_t theirs = 0;
    for (const size_t sm : sms) theirs += by_sm_.at(sm);
    Diagnosis found = conclude("sm", fmt::format("follows SM {}: it computed {} of the {} wrong results",
                                                 fmt::join(sms, " and "), theirs, by_sm_.total()));
    found.suspect_sms.assign(sms.begin(), sms.end());
    return found;
  }
  if (const std::vector<size_t> tiles = by_tile_.suspects(); !tiles.empty()) {
    return conclude("data", fmt::format("follows the data: tile {} of seed {} fails wherever it runs",
                                        fmt::join(tiles, " and "), seed_text(problem_.seed)));
  }
  if (all_.failures <= 1)
    return conclude("not_seen_again", fmt::format("was not seen again in {} more trials", reruns_.trials));
  return conclude("whole_gpu", fmt::format("follows the whole GPU: no SM, data or address stands out in {} failures",
                                           all_.failures));
}

}  // namespace gpusoak
