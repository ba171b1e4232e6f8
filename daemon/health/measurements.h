// What a run has measured, in the form that comparisons and limits need. It comes from a live node or from a report.
#pragma once

#include <set>

#include "daemon/health/vitals.h"

namespace gpusoak {

struct CardMeasurements {
  GpuIdentity identity = {};
  std::set<std::string> checks = {};          ///< those that it was to run, link checks included
  std::map<std::string, double> speeds = {};  ///< by heavy check
  Telemetry latest = {};
  Ranges under_load = {};
  double seconds_under_load = 0;
  std::optional<std::vector<std::string>> health_warnings = {};  ///< their sentences; an old report has no such list
  bool may_be_linked = true;    ///< the links of a card that has failed, or can't run, are left untested
  bool has_near_memory = true;  ///< as Ready has it
};

/// Of one link check over one ordered pair, by the GPUs' indices.
struct LinkSpeed {
  std::string check = {};
  int from = 0;
  int to = 0;
  double bytes_per_second = 0;

  std::string pair() const { return std::to_string(from) + "-" + std::to_string(to); }
};

struct Measurements {
  std::vector<CardMeasurements> cards = {};
  std::vector<LinkSpeed> links = {};
};

}  // namespace gpusoak
