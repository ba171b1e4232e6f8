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

}  // namespace gpusoak
