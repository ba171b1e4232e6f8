// How each node compares with the others. None of it changes a verdict.
#pragma once

#include "daemon/report/node_report.h"

namespace gpusoak {

/// Below this share of its model's median, a card counts as slow.
constexpr double kSlowShare = 0.9;

struct SpeedShare {
  int gpu = 0;       ///< of a link, the sender
  double share = 0;  ///< of the median for that model, and for a link, that pair
};

struct NodeSpeeds {
  std::string host = {};
  std::map<std::string, SpeedShare> kernels = {};  ///< by check, of the node's slowest card in it
  std::string slowest = {};                        ///< the check with the least share
};

struct FleetWarning {
  std::string host = {};
  std::string text = {};
};

/// Of the nodes that have any.
std::vector<NodeSpeeds> compare_speeds(std::span<const NodeReport> reports);
/// It needs the hosts' own names.
std::vector<FleetWarning> repeated_hosts(std::span<const NodeReport> reports);
/// A node has each only once.
std::vector<FleetWarning> fleet_warnings(std::span<const NodeReport> reports);

}  // namespace gpusoak
