// What the failures of one check follow: an SM, the data, an address, or nothing in particular. Workers only report
// where results were wrong. Those counts add up in the ledger, and a diagnosis is a pure function of them.
#pragma once

#include <set>
#include <span>

#include "daemon/ledger/sm_search.h"

namespace gpusoak {

/// Wrong tiles by place, beside what exposure alone would give each place.
struct Concentration {
  std::vector<uint64_t> observed = {};
  std::vector<double> expected = {};

  /// Of one batch. Exposure is weighed per batch, because a launch of one block can only ever fail on one SM.
  static Concentration of(std::span<const uint32_t> wrong, std::span<const uint32_t> exposure);
  Concentration& operator+=(const Concentration& more);
  uint64_t at(size_t place) const { return place < observed.size() ? observed[place] : 0; }
  /// The places that have any.
  std::map<uint32_t, uint64_t> wrong_by_place() const;
};

/// The data of a cached trial. Another seed has other data in the same tile.
struct DataSpread {
  std::string variant = {};
  std::string seed = {};
  uint32_t extent = 0;
  Concentration by_tile = {};
};

struct AddressSpread {
  uint64_t first = 0;        ///< the byte at which the first wrong tile starts
  bool is_only = false;      ///< no tile elsewhere has been wrong
  uint32_t first_slots = 1;  ///< the places that the first one could have had
  double log_chance = 0;     ///< that every failure would have been there by chance
};

/// Where one instruction has been wrong.
struct WrongPlaces {
  std::set<uint32_t> sms = {};
  std::set<uint32_t> lanes = {};
};

/// All failures of one check since the last clear, or those of one batch.
struct Evidence {
  uint64_t failures = 0;
  Tally reruns = {};  ///< all batches after the first that failed
  Concentration by_sm = {};
  DataSpread data = {};  ///< of the first failure's problem only
  AddressSpread address = {};
  std::map<std::string, WrongPlaces> by_instruction = {};
  std::set<uint32_t> named_sms = {};    ///< an SM that has been named stays named
  std::optional<SmSearch> search = {};  ///< of a library or a capsule

  bool is_empty() const { return failures == 0 && named_sms.empty() && !search; }
  /// Adds later batches. `tally` counts them all, and `more` is about those of them that failed.
  void add(const Tally& tally, const Evidence& more);
};

/// Nothing before the first failure.
std::optional<Diagnosis> diagnose(const Evidence& evidence);

}  // namespace gpusoak
