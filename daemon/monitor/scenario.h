// A scenario: the file that says what happens to simulated GPUs.
#pragma once

#include "daemon/monitor/profiles.h"
#include "daemon/protocol/messages.h"

namespace gpusoak {

/// What a scenario says of one GPU.
struct Scene {
  bool absent = false;
  std::string uuid = {};                    ///< another card in this slot
  std::optional<std::string> profile = {};  ///< in place of that of --simulate
  std::optional<std::string> model = {};    ///< in place of the profile's name
  std::string vbios = "00.00.00.00.00";
  std::string start_error = {};
  std::map<std::string, double> readings = {};
  std::vector<Throttle> throttled = {};
  double speed = 1;
  bool peer_access = true;
  std::string peer_error = {};
  std::vector<uint32_t> xids = {};  ///< each is raised once, when it is added
  std::vector<std::string> processes = {};
  bool exclusive = false;
  bool lost = false;
  bool fabric_down = false;  ///< workers can't start, as when Fabric Manager has stopped
  std::string readings_error = {};
  std::string processes_error = {};
  std::string inject = {};  ///< as --inject writes it

  /// The ratings and links of a healthy card, with what the scene says in their place.
  Telemetry telemetry(const Profile& healthy) const;
};

/// By the GPU's index, as text.
using Scenario = std::map<std::string, Scene>;

/// Throws, with the cause, if the file can't be read or has a key or a value that means nothing.
Scenario read_scenario(const std::string& path);

}  // namespace gpusoak
