// What a capsule worker is asked, and what it answers.
#pragma once

#include "daemon/protocol/experiments.h"

namespace gpusoak {

struct CapsuleTask {
  SubjectName subject = {};
  std::string file = {};
};

/// The capsules take turns. Each has one, however short the time is.
struct CapsuleSoak {
  std::vector<CapsuleTask> tasks = {};
  double seconds = 0;
};

struct CapsuleSweepOrder {
  CapsuleTask task = {};
  std::optional<uint32_t> trials = {};  ///< under each disturbance
  bool qualifies = false;               ///< it ends at the first difference from the recording
  std::string sanitizer = {};
};

struct CapsuleReplayOrder {
  CapsuleTask task = {};
  ReplayOrder replay = {};
};

using CapsuleOrder = std::variant<CapsuleSoak, CapsuleSweepOrder, CapsuleReplayOrder>;

struct CapsuleSkipped {
  enum Kind {
    unsuited,       ///< to this card, or to the memory that is allowed
    address_taken,  ///< in this process
    unusable        ///< its files are damaged, or the driver refuses it
  };
  SubjectName subject = {};
  Kind kind = unsuited;
  std::string text = {};
};

struct CapsulesDone {};

/// A capsule gets this many processes in which to find its addresses free.
constexpr uint32_t kAddressAttempts = 5;

BOOST_DEFINE_ENUM_CLASS(Disturbance, none, scratch_stress, heat_stress, other_sms, shared_poison, unwritten_poison,
                        delays)

/// Where one trial differed in one buffer. Bytes count from where the argument points, or from the buffer's start.
struct BufferDifference {
  std::string buffer = {};
  uint64_t wrong_words = 0;
  uint64_t first_byte = 0;
  uint64_t last_byte = 0;
  std::string expected = {};  ///< of one of those words, as are the next two
  std::string actual = {};
  uint64_t example_byte = 0;
};

struct CapsuleRow {
  Disturbance disturbance = Disturbance::none;
  uint32_t blocks_per_sm = 1;
  Tally tally = {};
  uint32_t results = 0;  ///< how many different ones the trials had
  /// Of the first trial that differed in a batch, and by more than rounding if there was such a batch.
  std::vector<BufferDifference> differences = {};
  bool only_rounding = false;
};

struct CapsuleSweep {
  /// The undisturbed ones come first, by rising residency. The others have the highest residency that never differed,
  /// or else the recorded one.
  std::vector<CapsuleRow> rows = {};
  bool replaces_recording = false;  ///< the runs agree on another result, and are compared with that
  std::optional<bool> has_atomics = {};
  std::vector<uint32_t> instructions = {};  ///< offsets of those at which delays bring the failure out
  bool is_narrowed = false;                 ///< otherwise the mere patching of them does
  std::string without_delays = {};          ///< why there is no row for them
  std::string crash = {};

  /// Another order of summation is no fault in a kernel that adds with atomics.
  bool is_wrong(const CapsuleRow& row) const {
    return row.tally.failures > 0 && !(row.only_rounding && has_atomics.value_or(false));
  }
};

}  // namespace gpusoak
