// Runs legs of the walk, and lets no mismatch out until the host has confirmed it.
//
// The host compares the SMs' digests. Where they differ, reruns narrow the leg to one step, the host computes that
// step's digest to say who was wrong, and single results give the operands. If it can't know the digest, as of an
// approximation, the same SM has to be outvoted again. A digest alone never convicts what all SMs agree on: that takes
// a single result which PTX doesn't allow.
#pragma once

#include <set>

#include "daemon/worker/engine.h"
#include "daemon/worker/walk_faults.h"
#include "daemon/worker/walk_mismatch.h"

namespace gpusoak {

/// What a launch's legs have shown, apart from the mismatches that were reported one by one.
struct Stint {
  /// By leg: the SMs that were wrong in it again, as they had been in that instruction before.
  std::map<size_t, std::set<uint32_t>> wrong_again = {};
  std::vector<uint32_t> sms = {};  ///< those whose digests were compared
  bool is_complete = false;        ///< all SMs took part
  bool is_disputed = false;
  uint32_t planted = 0;
  std::vector<double> leg_seconds = {};
  double device_seconds = 0;
};

class WalkTester {
 public:
  /// Gets each confirmed mismatch, with its reruns.
  using Report = std::function<void(const Result&)>;

  WalkTester(std::unique_ptr<Walker> walker, const Card& card, WalkFaults faults, Seconds hang_timeout,
             Listener listener)
      : walker_(std::move(walker)),
        card_(card),
        faults_(std::move(faults)),
        hang_timeout_(hang_timeout),
        listener_(std::move(listener)) {}

  void start(std::vector<Leg> legs, Seconds expected, std::string_view phase, uint32_t legs_at_once = kLegsAtOnce);
  bool is_done() { return walker_->is_done(); }
  /// Waits for the legs, and looks into what differs.
  Stint finish(const Report& report);

  /// Runs one leg that a record names, and gives its first mismatch. Without one, the tally is of one trial or, if
  /// nothing could be said, of none. Throws UnsupportedJob if this card lacks the instruction.
  /// `fault` is planted in place of the usual ones.
  Result test(const Leg& leg, std::string_view phase, const std::optional<Fault>& fault = {});

 private:
  /// What the SMs gave for one lane of one leg.
  struct Poll {
    Leg leg;
    uint32_t lane;
    std::vector<std::pair<uint32_t, Word>> digests;  ///< with each one's SM

    Word commonest() const;
    std::vector<uint32_t> sms_without(Word digest) const;
    std::optional<Word> digest_of(uint32_t sm) const;
  };

  static Poll poll_of(const Digests& digests, std::span<const Leg> legs, size_t index, uint32_t lane);
  static std::vector<std::pair<size_t, uint32_t>> disputed_places(const Digests& digests);

  void announce(const Leg& leg, Seconds expected) const;
  Digests collect(std::span<const Leg> legs, Seconds expected);
  std::vector<uint64_t> results_of(const Leg& leg, uint32_t sm, uint32_t lane) const;
  std::optional<Poll> rerun(const Poll& poll, uint32_t sm);
  std::optional<Result> investigate(const Poll& first, uint32_t sm);
  std::optional<WrongResult> find_single(const Poll& poll, uint32_t wrong_sm, uint32_t right_sm) const;
  std::optional<Result> audit(const Poll& poll);
  std::nullopt_t dismiss(const Leg& leg, Resolution resolution, const char* why,
                         const std::set<uint32_t>& outvoted_sms = {});

  std::unique_ptr<Walker> walker_;
  Card card_;
  WalkFaults faults_;
  Seconds hang_timeout_;
  Listener listener_;
  std::vector<Leg> legs_;
  Seconds expected_{0};
  std::string phase_;
  uint32_t planted_ = 0;
  bool has_dismissed_ = false;
  std::set<std::pair<RowId, uint32_t>> convicted_;  ///< each instruction and SM that the host has confirmed as wrong
};

}  // namespace gpusoak
