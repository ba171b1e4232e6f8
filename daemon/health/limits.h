// Whether a card meets the limits that the user has set.
#pragma once

#include "daemon/health/measurements.h"

namespace gpusoak {

struct Assessment {
  enum Outcome {
    met,
    missed,
    not_yet_measured,
    not_measurable,  ///< the card or the selection doesn't have it
    irrelevant       ///< a baseline's speed in a check that this run leaves out
  };

  Outcome outcome = met;
  std::string text = {};  ///< with the measured and the wanted value, or why there is no measurement

  bool is_unmeasured() const { return outcome == not_yet_measured || outcome == not_measurable; }
};

/// `card` is one of the node's.
Assessment assess(const Limit& limit, const CardMeasurements& card, const Measurements& node);

/// For each heavy check the median over the good node's cards, and for each link its own speed, less the tolerance.
std::vector<Limit> limits_from_baseline(const Measurements& good, double tolerance);

/// The names that --at-least and --at-most take.
std::vector<std::string> limit_names();

}  // namespace gpusoak
