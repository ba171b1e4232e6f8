// One card, as the supervisor knows it. Each part of it belongs to one class, and the others can only read it.
#pragma once

#include <algorithm>

#include "daemon/report/status.h"

namespace gpusoak {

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
  std::vector<std::string> users = {};     ///< who they are, as ProcessCount has it
  bool lost = false;
  bool cooling = false;
};

struct WorkerState {
  Ready ready = {};
  std::string error = {};  ///< why the last worker gave up, until one runs a trial again
  double started_at = 0;   ///< when one last got through its start, or failed in it
  std::optional<double> batch_started_at = {};
  PlanPosition plan_position = {};
  std::map<std::string, SmSet> sms_towards_cover = {};   ///< by check
  std::map<std::string, uint32_t> address_clashes = {};  ///< by capsule, in a row
  std::string capsule_error = {};  ///< why one that has qualified, and suits the card, can't be run
};

struct Gpu {
  const Standing& standing;   ///< the Ledger's
  const WatchState& watch;    ///< the Watcher's
  const Health& health;       ///< the Watcher's
  const WorkerState& worker;  ///< the CheckBook's
  const Work& work;           ///< the CheckBook's
  const CardLinks& links;     ///< the LinkBook's
  const Usage& usage;         ///< the UsageLog's
  const Review& review;       ///< the LimitJudge's
  FoundGpu found = {};        ///< this and the next two are set by Cards
  bool present = false;
  bool selected = false;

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
    return may_be_tested() && !standing.has_failed() && !links.upsets_worker && worker.error.empty();
  }
  /// Whether the monitor has reported on the card. Before that, its verdict isn't worth logging or storing.
  bool has_been_looked_at() const { return !is_usable() || watch.survey.heard_at || watch.lost || standing.is_blind(); }
  /// Whether each check that the card's worker can run has covered it in this run.
  bool has_first_pass(uint64_t run) const {
    return std::ranges::all_of(work.subjects, [&](const auto& entry) {
      const auto& [name, subject] = entry;
      const bool is_needed = subject.selected && name.is_check() && !worker.ready.lacking.contains(name.kernel());
      return !is_needed || standing.total_of(name).covered_by == run;
    });
  }
};

using Gpus = std::map<std::string, Gpu>;  ///< by UUID; it never shrinks, so references stay valid

}  // namespace gpusoak
