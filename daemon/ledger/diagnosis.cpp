#include "daemon/ledger/diagnosis.h"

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

template <class Count>
void add_each(std::vector<Count>& counts, const std::vector<Count>& more) {
  counts.resize(std::max(counts.size(), more.size()));
  for (size_t place = 0; place < more.size(); ++place) counts[place] += more[place];
}

std::string suspects_text(const std::set<uint32_t>& sms, const Concentration& by_sm) {
  uint64_t theirs = 0;
  for (const uint32_t sm : sms) theirs += by_sm.at(sm);
  const bool is_one = sms.size() == 1;
  return fmt::format("follows {} {}: {} computed {} of the {} wrong results", is_one ? "SM" : "SMs",
                     fmt::join(sms, ", "), is_one ? "it" : "they", theirs, sum(by_sm.observed));
}

Diagnosis diagnose_search(const Evidence& evidence, const SmSearch& search) {
  const auto [kind, closed, with, without] = state_of(search);
  const auto conclude = [&](const char* follows, std::string text) {
    return Diagnosis{follows, {}, evidence.reruns, std::move(text)};
  };
  if (kind == SearchState::found) {
    return {"sm", closed, evidence.reruns,
            fmt::format("follows SM {}: {} of {} trials were wrong with it, and 0 of {} without it", closed.front(),
                        with.failures, with.trials, without.trials)};
  }
  if (!evidence.named_sms.empty()) {
    return {"sm",
            {evidence.named_sms.begin(), evidence.named_sms.end()},
            evidence.reruns,
            fmt::format("followed SM {} when it was searched for", fmt::join(evidence.named_sms, ", "))};
  }
  if (kind == SearchState::unconfinable)
    return conclude("unconfinable", "can't be traced to an SM, since its kernels can't be kept off any");
  if (kind == SearchState::under_way)
    return conclude("searching", "has not been traced to an SM yet; the search goes on while the GPU is tested");
  return conclude("whole_gpu", "follows the whole GPU: keeping it off any single SM doesn't stop it");
}

}  // namespace

Concentration Concentration::of(std::span<const uint32_t> wrong, std::span<const uint32_t> exposure) {
  if (sum(wrong) == 0 || sum(exposure) == 0) return {};
  while (exposure.back() == 0) exposure = exposure.first(exposure.size() - 1);
  const double rate = static_cast<double>(sum(wrong)) / static_cast<double>(sum(exposure));
  Concentration batch;
  for (size_t place = 0; place < exposure.size(); ++place) {
    batch.observed.push_back(wrong[place]);
    batch.expected.push_back(rate * exposure[place]);
  }
  return batch;
}

Concentration& Concentration::operator+=(const Concentration& more) {
  add_each(observed, more.observed);
  add_each(expected, more.expected);
  return *this;
}

std::map<uint32_t, uint64_t> Concentration::wrong_by_place() const {
  std::map<uint32_t, uint64_t> wrong;
  for (uint32_t place = 0; place < observed.size(); ++place) {
    if (observed[place] > 0) wrong[place] = observed[place];
  }
  return wrong;
}

void Evidence::add(const Tally& tally, const Evidence& more) {
  named_sms.insert(more.named_sms.begin(), more.named_sms.end());
  if (search && more.search) *search += *more.search;
  if (!search) search = more.search;
  if (failures > 0) reruns += tally;
  if (more.failures == 0) return;
  if (failures == 0) {
    reruns = more.reruns;
    data = more.data;
    address = more.address;
  } else {
    if (std::tie(data.variant, data.seed, data.extent) == std::tie(more.data.variant, more.data.seed, more.data.extent))
      data.by_tile += more.data.by_tile;
    address.is_only &= more.address.is_only && more.address.first == address.first;
    address.log_chance += more.address.log_chance;
  }
  failures += more.failures;
  by_sm += more.by_sm;
  for (const auto& [instruction, places] : more.by_instruction) {
    by_instruction[instruction].sms.insert(places.sms.begin(), places.sms.end());
    by_instruction[instruction].lanes.insert(places.lanes.begin(), places.lanes.end());
  }
}

std::optional<Diagnosis> diagnose(const Evidence& evidence) {
  const auto& [failures, reruns, by_sm, data, address, by_instruction, named_sms, search] = evidence;
  if (failures == 0) return std::nullopt;
  if (search && (failures > 1 || search->at({}).tally.failures > 0)) return diagnose_search(evidence, *search);
  const auto conclude = [&](const char* follows, std::string text) {
    return Diagnosis{follows, {}, evidence.reruns, std::move(text)};
  };
  if (named_sms.empty() && address.is_only && std::exp(address.log_chance) * address.first_slots < kBlameLevel) {
    return conclude("address",
                    fmt::format("follows an address: all {} failures were in the tile at byte {:#x} of the buffer",
                                failures, address.first));
  }
  std::set<uint32_t> sms = named_sms;
  for (const size_t sm : outliers(by_sm.observed, by_sm.expected)) sms.insert(static_cast<uint32_t>(sm));
  if (!sms.empty()) return Diagnosis{"sm", {sms.begin(), sms.end()}, reruns, suspects_text(sms, by_sm)};
  if (const std::vector<size_t> tiles = outliers(data.by_tile.observed, data.by_tile.expected); !tiles.empty()) {
    return conclude("data", fmt::format("follows the data: tile {} of seed {} fails wherever it runs",
                                        fmt::join(tiles, " and "), data.seed));
  }
  if (failures == 1)
    return conclude("not_seen_again", fmt::format("was not seen again in {} more trials", reruns.trials));
  return conclude("whole_gpu",
                  fmt::format("follows the whole GPU: no SM, data or address stands out in {} failures", failures));
}

}  // namespace gpusoak
