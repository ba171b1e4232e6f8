// What one card's readings have shown over time.
#pragma once

#include <deque>

#include "daemon/health/warning.h"

namespace gpusoak {

struct Range {
  double lowest = 0;
  double mean = 0;
  double highest = 0;
  double samples = 0;

  Range& operator+=(const Range& more);
};

using Ranges = std::map<Reading, Range>;

/// How far each error counter has risen lately.
class Rises {
 public:
  static constexpr double kWindowSeconds = 600;

  void add(const Telemetry& telemetry, double seconds_run);
  double of(Reading counter) const;
  /// The part of the window that has passed so far.
  double seconds() const { return seconds_; }

 private:
  struct Change {
    double at;
    double value;
  };

  std::map<Reading, std::deque<Change>> changes_;  ///< the first is the value at the start of the window
  double seconds_ = 0;
};

class Vitals {
 public:
  /// A burn-in is judged on all of its run, so it forgets nothing.
  enum class Memory { whole_run, recent };

  /// `is_loaded` if gpusoak's own load is on the card.
  void add(const Telemetry& telemetry, bool is_loaded, double seconds_run, Memory memory);

  /// One that is a warning.
  void add_xid(uint32_t number, double seconds_run) { xids_[number] = seconds_run; }

  /// Those that follow from this card's Xids and readings alone.
  HealthWarnings warnings() const;
  /// With a recent memory, of the last hour or two of load.
  Ranges under_load() const;
  double seconds_under_load() const { return seconds_under_load_; }

 private:
  struct Sighting {
    std::string text;
    double at = 0;
  };

  void add_to_ranges(const Telemetry& telemetry, double seconds, Memory memory);

  Rises rises_;
  std::map<WarningCode, double> true_since_;
  std::map<WarningCode, Sighting> sightings_;
  std::map<uint32_t, double> xids_;  ///< when each last came
  Ranges ranges_;
  Ranges earlier_ranges_;
  double ranges_from_ = 0;  ///< in seconds under load
  double seconds_under_load_ = 0;
  double last_added_at_ = 0;
};

}  // namespace gpusoak
