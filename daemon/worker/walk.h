// A worker's walk over the instructions of its checks. It goes on from the positions that the ledger has.
#pragma once

#include "daemon/worker/walk_tester.h"
#include "kernels/plan/itinerary.h"

namespace gpusoak {

class InstructionWalk {
 public:
  /// Runs one batch beside the walk, for about this long.
  using Companion = std::function<void(std::chrono::microseconds)>;

  /// `report` gets each mismatch, and after each launch a Result for each check that it had.
  InstructionWalk(WalkTester& tester, Itinerary itinerary, WalkTester::Report report)
      : tester_(tester), itinerary_(std::move(itinerary)), report_(std::move(report)) {}

  bool has_rows() const { return !itinerary_.empty(); }
  /// One step of every row.
  void touch_each(std::string_view phase);
  void walk(Seconds length, std::string_view phase);
  void walk_beside(const Companion& companion, uint32_t legs_at_once, Seconds length, std::string_view phase);

 private:
  Seconds start(std::vector<Leg> legs, std::string_view phase, uint32_t legs_at_once = kLegsAtOnce);
  /// Beside a companion, the card's time is counted in that one's batches.
  void finish(bool is_alone);

  WalkTester& tester_;
  Itinerary itinerary_;
  WalkTester::Report report_;
  std::vector<Leg> legs_;
};

}  // namespace gpusoak
