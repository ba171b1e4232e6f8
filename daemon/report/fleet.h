// Many nodes' reports as one verdict.
#pragma once

#include <filesystem>

#include "daemon/health/limits.h"
#include "daemon/ledger/json.h"

namespace gpusoak {

/// The little of a report that a summary needs, so that thousands fit in memory.
struct NodeReport {
  /// A later release may give reasons that this one doesn't know.
  struct Reported {
    Verdict verdict = Verdict::inconclusive;
    std::string reason_code = {};
    std::string reason = {};
  };

  struct Card {
    int index = 0;
    std::string model = {};
    Verdict verdict = Verdict::inconclusive;
    std::string reason = {};
    std::string uuid = {};
    std::string serial = {};
    std::string incident = {};  ///< the first since the last clear
    std::vector<std::string> warnings = {};
    std::optional<double> exposure_seconds = {};
  };

  /// Of the time that the burn-in was asked about.
  struct Past {
    bool is_known = false;
    size_t faults = 0;
    size_t warnings = 0;
    std::string worst = {};  ///< the first fault, or else the first warning
  };

  std::string file = {};
  std::string host = {};
  Reported judgement = {};
  std::string run = {};  ///< its own host name and seed, which only a copy shares
  bool simulated = false;
  bool injected = false;
  std::string driver = {};
  size_t checks = 0;
  std::optional<UnixTime> ended = {};
  double seconds = 0;
  double memory_bytes = 0;  ///< the least that a card had covered
  std::vector<Card> cards = {};
  Measurements measurements = {};  ///< its cards are in the same order
  std::optional<Past> past = {};
};

/// A file that can't be read, or isn't a whole report, gives an inconclusive one that says why.
NodeReport read_node_report(const std::filesystem::path& path);

/// Makes the verdicts what they would have been with these limits. `model` is the baseline's, if there is one.
void apply_limits(NodeReport& report, std::span<const Limit> limits, const std::string& model);

Json summarize_fleet(std::vector<NodeReport> reports, std::span<const std::string> expected_hosts);
std::string fleet_text(const Json& summary);
std::string fleet_page(const Json& summary);

}  // namespace gpusoak
