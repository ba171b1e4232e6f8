// What each card is used for, and for how long it has been.
#pragma once

#include "daemon/supervisor/gpu.h"
#include "daemon/support/log.h"

namespace gpusoak {

class UsageLog {
 public:
  const Usage& record_of(const std::string& uuid) { return records_[uuid]; }

  void set_activity(const Gpu& gpu, Activity activity, bool starting, bool accepts_questions, bool runs_capsules) {
    Usage& usage = records_.at(gpu.uuid());
    usage.activity = activity;
    usage.starting = starting;
    usage.accepts_questions = accepts_questions;
    usage.runs_capsules = runs_capsules;
  }

  void set_holds(const Gpu& gpu, const std::vector<std::string>& names) {
    if (names.empty() != gpu.usage.holds.empty())
      log::info("{}: {}", gpu.name(), names.empty() ? "resumed" : "paused by " + join(names));
    records_.at(gpu.uuid()).holds = names;
  }

  void advance(const Gpu& gpu, double seconds) {
    Usage& usage = records_.at(gpu.uuid());
    usage.seconds_by_activity[usage.activity] += seconds;
    if (usage.starting) usage.seconds_starting += seconds;
  }

 private:
  std::map<std::string, Usage> records_;  ///< by UUID
};

}  // namespace gpusoak
