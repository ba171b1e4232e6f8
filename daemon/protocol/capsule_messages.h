// What a capsule worker is asked, and what it answers.
#pragma once

#include <algorithm>

#include "capsules/format/capture_journal.h"
#include "daemon/protocol/experiments.h"

namespace gpusoak {

/// The capsules take turns. Each has one, however short the time is.
struct CapsuleSoak {
  std::vector<CapsuleTask> tasks = {};
  double seconds = 0;
};

/// Writes capsules into the folder: these nodes of a step or a draft as single launches, or without any, a draft's
/// step.
struct CapsuleDraftOrder {
  CapsuleTask task = {};
  std::vector<uint32_t> nodes = {};
  std::string folder = {};
  uint64_t most_bytes = 0;  ///< of a single launch's memory
};

struct CapsulesMade {
  std::vector<CaptureEvent> events = {};
};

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
                        delays, stream_order)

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

/// How a trial differs: not at all, only in the places of its words, by as little as rounding, or otherwise.
enum class Likeness { same, moved, rounding, unlike };

struct NodeName {
  uint32_t number = 0;  ///< counted from 1
  std::string name = {};
};

struct CapsuleRow {
  Disturbance disturbance = Disturbance::none;
  uint32_t blocks_per_sm = 1;
  Tally tally = {};
  uint32_t results = 0;  ///< how many different ones the trials had
  // The first trial that differs in each batch is looked at. These are of the one that was least like the reference.
  Likeness likeness = Likeness::same;
  std::vector<BufferDifference> differences = {};
  std::optional<NodeName> first_node = {};  ///< of a step

  bool is_poisoned() const {
    return disturbance == Disturbance::shared_poison || disturbance == Disturbance::unwritten_poison;
  }
};

/// Nothing orders these two nodes, and the result differs if the later one goes first.
struct MissingWait {
  NodeName earlier = {};
  NodeName later = {};
};

/// What a kernel's atomics have to do with its differences.
enum class Atomics {
  unknown,        ///< it couldn't be patched
  none,           ///< or it is a step, whose nodes with atomics aren't compared
  only_order,     ///< explains them
  racing_loads,   ///< a load that no atomic can have affected has read other values
  racing_stores,  ///< a store has come before other warps' atomics in some trials, and after them in others
  unclear
};

constexpr bool is_race(Atomics atomics) {
  return atomics == Atomics::racing_loads || atomics == Atomics::racing_stores;
}

struct CapsuleSweep {
  /// The undisturbed ones come first, by rising residency. The others have the highest residency that never differed,
  /// or else the recorded one.
  std::vector<CapsuleRow> rows = {};
  bool replaces_recording = false;  ///< the runs agree on another result, and are compared with that
  Atomics atomics = Atomics::unknown;
  std::vector<uint32_t> instructions = {};  ///< offsets of those at which delays bring the failure out, or that race
  bool is_narrowed = false;                 ///< otherwise the mere patching of them does
  std::string without_delays = {};          ///< why there is no row for them
  std::string crash = {};
  std::optional<MissingWait> missing_wait = {};
  uint32_t untried_orders = 0;  ///< of a step's streams, for lack of time

  /// Whether that row shows a bug by itself, whatever the order of any atomics does.
  bool is_wrong(const CapsuleRow& row) const {
    if (atomics == Atomics::none) return row.likeness != Likeness::same;
    if (row.likeness != Likeness::unlike) return false;
    const auto is_unlike_anyway = [](const CapsuleRow& each) {
      return each.likeness == Likeness::unlike && !each.is_poisoned() && each.disturbance != Disturbance::delays;
    };
    return atomics == Atomics::unknown || (row.is_poisoned() && std::ranges::none_of(rows, is_unlike_anyway));
  }
};

}  // namespace gpusoak
