// Runs a recorded trial again. Second opinions, rechecks and replay go through this, whether the trial is of a check,
// of the walk or of a capsule.
#pragma once

#include "daemon/protocol/messages.h"

namespace gpusoak {

/// Hears Running, Idle, Flagged, Dismissal and Note.
using Listener = std::function<void(const Message&)>;

struct Request {
  Budget budget = {};
  std::string_view phase = {};
  uint32_t only_tile = kEveryTile;
  bool whole_batch = false;  ///< a fresh trial isn't repeated, but followed by those that came after it
};

class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  /// One batch, whose deadline runs until the next message. Throws UnsupportedJob if this card can't run the trial, and
  /// UsageError if this build can't.
  virtual Result test(const TrialRecord& trial, const Request& request) = 0;
};

Replay replay(Engine& engine, const ReplayOrder& order, const Listener& listener);

/// The fault that the assignment's injections plant in a batch, which may take this long. Reproducers get none: their
/// rates are measurements.
std::optional<Fault> fault_for(const SubjectName& subject, const Assignment& assignment, double batch_seconds = 0);

}  // namespace gpusoak
