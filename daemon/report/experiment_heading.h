// What the output of sweep, qualify, replay and selftest starts with.
#pragma once

#include "daemon/report/report_json.h"

namespace gpusoak {

struct ExperimentHeading : Mode {
  GpuIdentity card = {};
  std::string seed = {};
  int format = 1;

  /// "NVIDIA H200 [INJECTED]"
  std::string card_text() const { return card.model + tag(); }
};

BOOST_DESCRIBE_STRUCT(ExperimentHeading, (Mode), (card, seed, format))

/// `trials` and `failures`, with the `lower_bound` and `upper_bound` of the rate.
inline Json rate_json(const Tally& tally) {
  const auto [lower, upper] = interval(tally);
  return {{"trials", tally.trials}, {"failures", tally.failures}, {"lower_bound", lower}, {"upper_bound", upper}};
}

}  // namespace gpusoak
