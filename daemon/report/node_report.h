// A saved report, as a summary of many and a baseline read it.
#pragma once

#include <filesystem>

#include "daemon/health/limits.h"
#include "daemon/report/report.h"

namespace gpusoak {

/// Why a report counts for nothing, whatever it says.
BOOST_DEFINE_ENUM_CLASS(Discount, missing, broken, simulated, duplicate)

/// The little of a report that a summary needs, so that thousands fit in memory.
struct NodeReport : ReportedVerdict, Mode {
  struct Card : ReportedVerdict {
    int index = 0;
    std::string model = {};
    std::string uuid = {};
    std::string serial = {};
    std::string finding = {};   ///< as main_finding() has it
    std::string incident = {};  ///< the first since the last clear
    std::set<uint32_t> suspect_sms = {};
    bool has_corrupt_link = false;
    bool is_in_its_report = true;  ///< its verdict doesn't come from the summary's own limits
    std::vector<std::string> warnings = {};
    std::optional<double> exposure_seconds = {};
  };

  /// Of the time that the burn-in was asked about.
  struct Past {
    size_t faults = 0;
    size_t warnings = 0;
    std::string worst = {};  ///< the first fault, or else the first warning
  };

  std::string file = {};
  std::string host = {};
  std::string problem = {};  ///< of the whole node
  std::string run = {};      ///< its own host name and seed, which only a copy shares
  std::string driver = {};
  size_t checks = 0;
  UnixTime ended = 0;
  double seconds = 0;
  double memory_bytes = 0;  ///< the least that a card had covered
  std::vector<Card> cards = {};
  Measurements measurements = {};  ///< its cards are in the same order
  IfAny<std::optional<Past>> past = {};

  void discount(Discount why, const std::string& text) {
    take(ReportedVerdict{Verdict::inconclusive, {name_of(why)}, text});
  }
  bool is_discounted(Discount why) const { return reason_code.name == name_of(why); }
};

/// A file that can't be read, or isn't a whole report, gives an inconclusive one that says why.
NodeReport read_node_report(const std::filesystem::path& path);

/// Makes the verdicts what they would have been with these limits. `model` is the baseline's, if there is one.
void apply_limits(NodeReport& report, std::span<const Limit> limits, const std::string& model);

}  // namespace gpusoak
