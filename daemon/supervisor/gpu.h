// One card, as the supervisor knows it. Only Node changes it, and all evidence about it is in the ledger.
#pragma once

#include "daemon/report/status.h"

namespace gpusoak {

constexpr const char* kFallenOffTheBus = "the driver says that the card has fallen off the bus";

/// Something that the monitor should keep sending. Times are seconds of this run.
struct Signal {
  std::optional<double> heard_at = {};  ///< when it last came without an error
  std::string error = {};               ///< of the latest
};

struct WatchState {
  double expected_from = 0;
  Signal survey = {};
  Signal census = {};
  std::optional<uint32_t> processes = {};  ///< ours included
  bool lost = false;
  bool cooling = false;
};

/// What a card's keeper is doing.
struct Duty {
  Activity activity = Activity::unavailable;
  bool starting = true;  ///< the first worker is yet to come, or one is coming or going
  bool accepts_questions = false;
};

struct WorkerState {
  Ready ready = {};
  std::string error = {};  ///< why the last worker gave up, until one runs a trial again
  bool starting = true;
  bool accepts_questions = false;
  double started_at = 0;  ///< when one last got through its start, or failed in it
  std::optional<double> batch_started_at = {};
  double seconds_starting = 0;
  std::map<std::string, SmSet> sms_towards_cover = {};   ///< by check
  std::map<std::string, uint32_t> address_clashes = {};  ///< by capsule, in a row
  std::string capsule_error = {};  ///< why one that has qualified, and suits the card, can't be run
  std::string link_error = {};     ///< why link workers keep failing to start on it
  bool upsets_links = false;       ///< a link worker has crashed or hung on it, so later ones leave it out
};

/// How a card stands with the user's limits, besides those that it misses.
struct LimitState {
  std::string unmeasured = {};  ///< why one of them can't be judged
  bool awaits_measurement = false;
};

struct Gpu {
  const Standing& standing;
  FoundGpu found = {};
  bool present = false;
  bool selected = false;
  WatchState watch = {};
  WorkerState worker = {};
  Work work = {};
  Health health = {};
  LimitState limits = {};
  Judgement judgement = {};  ///< as last logged

  const GpuIdentity& identity() const { return found.identity; }
  const std::string& uuid() const { return found.identity.uuid; }
  std::string name() const { return "GPU " + std::to_string(found.identity.index); }
  bool is_usable() const { return present && selected && !found.obstacle; }
  bool runs(const std::string& check) const {
    return work.subjects.contains({check}) && work.subjects.at({check}).selected;
  }
  /// Load could only crash on it, and would stand in the way of its reset.
  bool awaits_repair() const { return watch.lost || health.telemetry.is_raised(Reading::recovery_action); }
  /// Whether a worker may run, holds and jobs aside. None does unless its card and the card's users can be watched.
  bool may_be_tested() const {
    return is_usable() && watch.survey.heard_at && watch.processes && !standing.is_blind() && !awaits_repair();
  }
  /// A card that has failed would only cast doubt on its partners, and one that can't start would keep them from it.
  bool may_be_linked() const {
    return may_be_tested() && !standing.has_failed() && !worker.upsets_links && worker.error.empty();
  }
};

using Gpus = std::map<std::string, Gpu>;  ///< by UUID; it never shrinks, so references stay valid

}  // namespace gpusoak
