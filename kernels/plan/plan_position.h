// What a worker's plan goes on from, so that short gaps between jobs add up to one long run.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace gpusoak {

struct PlanPosition {
  uint32_t cycle = 0;  ///< 0 is the opening
  uint32_t steps = 0;  ///< of that cycle that have begun. One that no gap is long enough for mustn't hold up the rest.
};

struct Resumption {
  PlanPosition position = {};
  std::map<std::string, double> covered_at = {};  ///< by check; those that have waited longest cover the card first
};

}  // namespace gpusoak
