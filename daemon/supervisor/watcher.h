// What the driver says about each card, and what it means when the driver says nothing.
#pragma once

#include "daemon/supervisor/cards.h"
#include "daemon/supervisor/investigator.h"

namespace gpusoak {

class Watcher {
 public:
  struct Record {
    WatchState watch;
    Health health;
  };

  Watcher(const Config& config, const RunPolicy& policy, const Cards& cards, Recorder& recorder,
          Investigator& investigator)
      : config_(config), policy_(policy), cards_(cards), recorder_(recorder), investigator_(investigator) {}

  const Record& record_of(const std::string& uuid) { return records_[uuid]; }

  void take(const CardChanges& changes);
  void take(const Survey& survey);
  void take(const Census& census);
  /// The monitor has ended, and its successor won't see the Xids that came in between.
  void note_gap();
  /// Begins and ends the blind spells.
  void keep_watch();

 private:
  void observe(const Gpu& gpu, const Observation& seen);
  void note_changes(const Gpu& gpu, const Telemetry& before, const Telemetry& now);
  /// `when` is empty for one that has just come.
  void take_xid(const Gpu& gpu, uint32_t number, const Telemetry& telemetry, const std::string& when = {});
  void take_logged_xids(const Gpu& gpu, const Observation& seen);
  void take_alarms(const Gpu& gpu, const Telemetry& telemetry);
  void lose(const Gpu& gpu, const std::string& text);
  void keep_watch(const Gpu& gpu);

  const Config& config_;
  const RunPolicy& policy_;
  const Cards& cards_;
  Recorder& recorder_;
  Investigator& investigator_;
  std::map<std::string, Record> records_;  ///< by UUID
};

}  // namespace gpusoak
