// The health warnings that one survey of one card can show.
#pragma once

#include "daemon/health/vitals.h"

namespace gpusoak {

struct Symptom {
  WarningCode code;
  std::optional<std::string> (*look)(const Telemetry&, const Rises&);
  bool needs_load = false;  ///< an idle card saves power in ways that would look like it
  bool flickers = false;    ///< healthy cards show it for a moment
  bool is_event = false;    ///< it passes by itself, so its warning stays for a while
};

std::span<const Symptom> symptoms();

}  // namespace gpusoak
