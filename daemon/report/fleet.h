// Many nodes' reports as one verdict. The fields have the names of the JSON of `summarize`.
#pragma once

#include "daemon/ledger/json.h"
#include "daemon/report/node_report.h"
#include "daemon/support/terminal.h"

namespace gpusoak {

struct FailedCard {
  int gpu = 0;
  std::string uuid = {};
  std::string serial = {};
  std::string incident = {};
  std::string reason = {};
};

/// A node that didn't pass.
struct Outlier : ReportedVerdict {
  std::string host = {};
  std::string file = {};
  std::vector<int> gpus = {};
  std::vector<FailedCard> failures = {};
};

struct FleetWarning {
  std::string host = {};
  std::string text = {};
};

struct LeastTried {
  std::string host = {};
  int gpu = 0;
  double exposure_seconds = 0;
};

struct RankedNode {
  std::string host = {};
  Verdict verdict = Verdict::inconclusive;
  double exposure_seconds = 0;
  IfAny<std::optional<NodeReport::Past>> history = {};  ///< absent if it wasn't asked for, and null if it is unknown
};

struct VerdictCounts {
  size_t pass = 0;
  size_t inconclusive = 0;
  size_t fail = 0;
};

struct Fleet : Mode {
  int format = 1;
  Verdict verdict = Verdict::inconclusive;
  size_t nodes = 0;
  size_t gpus = 0;
  VerdictCounts counts = {};
  std::optional<LeastTried> least_tried = {};  ///< of the GPUs that passed
  std::vector<Outlier> outliers = {};
  std::vector<RankedNode> ranking = {};  ///< the likeliest culprit first
  std::vector<FleetWarning> warnings = {};
};

Fleet summarize_fleet(std::vector<NodeReport> reports, std::span<const std::string> expected_hosts);
Json fleet_json(const Fleet& fleet);
std::string fleet_text(const Fleet& fleet, Ink ink);
std::string fleet_page(const Fleet& fleet);

}  // namespace gpusoak
