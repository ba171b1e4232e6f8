// Many nodes' reports as one verdict. The fields have the names of the JSON of `summarize`.
#pragma once

#include "daemon/ledger/json.h"
#include "daemon/report/fleet_comparison.h"
#include "daemon/support/terminal.h"

namespace gpusoak {

struct FailedCard {
  int gpu = 0;
  std::string uuid = {};
  std::string serial = {};
  std::string incident = {};
  std::string reason = {};
  std::string finding = {};
  std::set<uint32_t> suspect_sms = {};
};

/// What is wrong with some GPUs of a node, or with no GPU in particular.
struct NodeFinding {
  std::vector<int> gpus = {};
  Verdict verdict = Verdict::inconclusive;
  std::string reason_code = {};
  std::string text = {};
};

/// A node that didn't pass.
struct Outlier : ReportedVerdict {
  std::string host = {};
  std::string file = {};
  std::vector<int> gpus = {};
  std::vector<NodeFinding> findings = {};
  std::vector<FailedCard> failures = {};
  std::vector<FailedCard> link_ends = {};  ///< of corrupt links, if they haven't failed themselves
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
  Moment made = {};
  std::optional<Moment> oldest = {};  ///< the end of the earliest run
  std::optional<Moment> newest = {};
  size_t nodes = 0;
  size_t gpus = 0;
  VerdictCounts counts = {};
  std::optional<LeastTried> least_tried = {};  ///< of the GPUs that passed
  std::vector<Outlier> outliers = {};
  std::vector<RankedNode> ranking = {};  ///< the likeliest culprit first
  std::vector<NodeSpeeds> speeds = {};   ///< the slowest first
  std::vector<FleetWarning> warnings = {};
  std::vector<NextStep> next_steps = {};
};

Fleet summarize_fleet(std::vector<NodeReport> reports, std::span<const std::string> expected_hosts, UnixTime now);
Json fleet_json(const Fleet& fleet);
std::string fleet_text(const Fleet& fleet, Ink ink);
std::string fleet_page(const Fleet& fleet);

}  // namespace gpusoak
