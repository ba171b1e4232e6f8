// Second opinions, rechecks, the search for an SM, sweep, replay and selftest go through this, whether the trial is of
// a check, of the walk or of a capsule.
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
  /// In place of the assignment's. It keeps its SM only where one SM has to be wrong twice.
  std::optional<Fault> fault = {};
};

/// A trial that is ready to run, and whose failures are only counted.
struct Probe {
  std::function<Result(const Budget&)> run;  ///< gives only a tally and the time
  Budget budget = {};                        ///< that suits it
  double longest_seconds = 0;
  bool can_be_confined = true;
};

class Engine : public Interface {
 public:
  /// One batch, whose deadline may run until the next message. Throws UnsupportedJob if this card can't run the trial,
  /// and UsageError if this build can't.
  virtual Result test(const TrialRecord& trial, const Request& request) = 0;
  /// Of a library or a capsule, for a batch that is kept off these SMs. It lasts until the next call, and throws alike.
  virtual Probe probe(const TrialRecord& trial, const Placement& closed) = 0;
  virtual OpenGpu& gpu() = 0;
  /// Whether the subject can run without putting another one away.
  virtual bool has_at_hand(const SubjectName& /*subject*/) const { return true; }
  /// If a capsule can't be run, it tells the listener why, and that one can't be asked for any more.
  virtual void attempt(const std::function<void()>& use) { use(); }

  /// A Sweep over launch shapes, or a CapsuleSweep over disturbances, since a capsule's shape is fixed.
  virtual Message sweep(const SweepOrder& order) = 0;
  /// One for each way in which a check's results are judged, and none if it isn't for this card. Throws UnsupportedJob
  /// with what the check needs and can't find.
  virtual std::vector<TrialRecord> typical_trials(const SubjectName& check) = 0;
};

/// Runs batches until they have this many trials, or without a number, until the usual budget is spent. That time also
/// ends a series of batches that had to be thrown away.
Tally repeat(std::optional<uint32_t> trials, const Budget& usual,
             const std::function<Result(const Budget&)>& run_batch);

/// The answer to the parent. Throws a Refusal if this card can't do what is asked.
Message run_experiment(Engine& engine, const Assignment& assignment, const Listener& listener);

/// The fault that the assignment's injections plant in a batch, which may take this long. Reproducers get none: their
/// rates are measurements.
std::optional<Fault> fault_for(const SubjectName& subject, const Assignment& assignment, double batch_seconds = 0);
/// The results of a library or a capsule carry no SM. So a fault of one SM strikes anywhere, as long as that SM is
/// open.
std::optional<Fault> aimed_at_any_result(std::optional<Fault> fault, const Card& card, const Placement& closed = {});

}  // namespace gpusoak
