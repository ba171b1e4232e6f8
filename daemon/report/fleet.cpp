#include "daemon/report/fleet.h"

#include <fmt/core.h>

#include <set>

#include "daemon/report/report_json.h"

namespace gpusoak {

BOOST_DESCRIBE_STRUCT(FailedCard, (), (gpu, uuid, serial, incident, reason))
BOOST_DESCRIBE_STRUCT(Outlier, (ReportedVerdict), (host, file, gpus, failures))
BOOST_DESCRIBE_STRUCT(FleetWarning, (), (host, text))
BOOST_DESCRIBE_STRUCT(LeastTried, (), (host, gpu, exposure_seconds))
BOOST_DESCRIBE_STRUCT(NodeReport::Past, (), (faults, warnings, worst))
BOOST_DESCRIBE_STRUCT(RankedNode, (), (host, verdict, exposure_seconds, history))
BOOST_DESCRIBE_STRUCT(VerdictCounts, (), (pass, inconclusive, fail))
BOOST_DESCRIBE_STRUCT(Fleet, (Mode), (format, verdict, nodes, gpus, counts, least_tried, outliers, ranking, warnings))

namespace {

using FleetWarnings = std::vector<FleetWarning>;

std::string short_name(const std::string& host) { return host.substr(0, host.find('.')); }

void add_missing(std::vector<NodeReport>& reports, std::span<const std::string> expected) {
  // A scheduler's name for a node, which usually names the file, needn't be its host name.
  std::set<std::string> seen;
  for (NodeReport& report : reports) {
    const std::string stem = std::filesystem::path(report.file).stem();
    if (std::ranges::count(expected, stem) > 0) report.host = stem;
    seen.insert({report.host, short_name(report.host)});
  }
  for (const std::string& host : expected) {
    if (seen.insert(host).second)
      reports.emplace_back(NodeReport{{}, {}, "", host}).discount(Discount::missing, "there is no report from it");
  }
}

void warn(FleetWarnings& warnings, const NodeReport& report, const std::string& text) {
  warnings.push_back({report.host, text});
}

/// A card can vouch for one node only. Simulated cards have the same UUIDs everywhere, so their run tells them apart.
void refuse_repeated_cards(std::vector<NodeReport>& reports) {
  std::map<std::string, std::string> files;  // by card
  for (NodeReport& report : reports) {
    for (const NodeReport::Card& card : report.cards) {
      const std::string identity = card.uuid.starts_with("GPU-") ? card.uuid : card.uuid + report.run;
      const auto [first, is_new] = files.try_emplace(identity, report.file);
      if (!is_new && report.verdict == Verdict::pass)
        report.discount(Discount::duplicate, fmt::format("its GPU {} is in {} too", card.uuid, first->second));
    }
  }
}

/// Containers may share a host name, so this alone proves nothing.
void warn_of_repeated_hosts(FleetWarnings& warnings, const std::vector<NodeReport>& reports) {
  std::map<std::string, std::string> files;  // by host
  for (const NodeReport& report : reports) {
    if (report.cards.empty()) continue;
    const auto [first, is_new] = files.try_emplace(report.host, report.file);
    if (!is_new) warn(warnings, report, fmt::format("{} and {} are both from this host", first->second, report.file));
  }
}

double median_of(const std::vector<NodeReport>& reports, double NodeReport::*figure) {
  std::vector<double> values;
  for (const NodeReport& report : reports) {
    if (!report.cards.empty()) values.push_back(report.*figure);
  }
  std::ranges::sort(values);
  return values.empty() ? 0 : values[values.size() / 2];
}

void warn_of_weak_reports(FleetWarnings& warnings, const std::vector<NodeReport>& reports) {
  constexpr double kOldSeconds = 7 * kSecondsPerDay;
  UnixTime newest = 0;
  for (const NodeReport& report : reports) newest = std::max(newest, report.ended);
  const double seconds = median_of(reports, &NodeReport::seconds);
  const double memory = median_of(reports, &NodeReport::memory_bytes);
  for (const NodeReport& report : reports) {
    if (report.cards.empty()) continue;
    if (report.ended > 0 && newest - report.ended > kOldSeconds)
      warn(warnings, report,
           fmt::format("its report is from {}, and the newest from {}", iso_time(report.ended), iso_time(newest)));
    if (report.seconds < seconds / 2)
      warn(warnings, report,
           fmt::format("ran for {}; the median is {}", duration_text(report.seconds), duration_text(seconds)));
    if (report.memory_bytes < memory / 2) {
      warn(warnings, report,
           fmt::format("covered {} of memory; the median is {}", bytes_text(static_cast<uint64_t>(report.memory_bytes)),
                       bytes_text(static_cast<uint64_t>(memory))));
    }
  }
}

void pass_on_warnings(FleetWarnings& warnings, const std::vector<NodeReport>& reports) {
  for (const NodeReport& report : reports) {
    for (const NodeReport::Card& card : report.cards) {
      for (const std::string& text : card.warnings) warn(warnings, report, fmt::format("GPU {}: {}", card.index, text));
    }
  }
}

/// Names the nodes whose value isn't the commonest.
template <class Describe>
void warn_of_oddities(FleetWarnings& warnings, const std::vector<NodeReport>& reports, Describe describe) {
  std::map<std::string, size_t> counts;
  for (const NodeReport& report : reports) counts[describe(report)] += report.cards.empty() ? 0 : 1;
  const auto usual = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  for (const NodeReport& report : reports) {
    if (report.cards.empty() || counts[describe(report)] == usual->second) continue;
    warn(warnings, report, fmt::format("has {}; most have {}", describe(report), usual->first));
  }
}

void warn_of_slow_cards(FleetWarnings& warnings, const std::vector<NodeReport>& reports) {
  std::map<std::string, std::map<std::string, std::vector<double>>> speeds;  // by model and check
  for (const NodeReport& report : reports) {
    for (const CardMeasurements& card : report.measurements.cards) {
      for (const auto& [check, speed] : card.speeds) speeds[card.identity.model][check].push_back(speed);
    }
  }
  for (auto& [model, by_check] : speeds) {
    for (auto& [check, all] : by_check) std::ranges::sort(all);
  }
  for (const NodeReport& report : reports) {
    for (const CardMeasurements& card : report.measurements.cards) {
      std::vector<std::string> slow;
      for (const auto& [check, speed] : card.speeds) {
        const std::vector<double>& all = speeds[card.identity.model][check];
        if (const double share = speed / all[all.size() / 2]; share < 0.9)
          slow.push_back(fmt::format("{} ({:.0f}%)", check, 100 * share));
      }
      if (slow.empty()) continue;
      warn(warnings, report,
           fmt::format("GPU {} is slower than its model's median in {}", card.identity.index, join(slow)));
    }
  }
}

Outlier outlier_of(const NodeReport& report) {
  Outlier outlier{report, report.host, report.file};
  for (const NodeReport::Card& card : report.cards) {
    if (card.verdict != Verdict::pass) outlier.gpus.push_back(card.index);
    if (card.verdict == Verdict::fail)
      outlier.failures.push_back({card.index, card.uuid, card.serial, card.incident, card.reason});
  }
  return outlier;
}

/// A GPU whose report gives no exposure counts as having none.
std::optional<LeastTried> least_tried_of(std::span<const NodeReport> reports) {
  std::optional<LeastTried> least;
  for (const NodeReport& report : reports) {
    for (const NodeReport::Card& card : report.cards) {
      const double seconds = card.exposure_seconds.value_or(0);
      if (card.verdict == Verdict::pass && (!least || seconds < least->exposure_seconds))
        least = {report.host, card.index, seconds};
    }
  }
  return least;
}

double least_exposure(const NodeReport& report) {
  const auto least = std::ranges::min_element(report.cards, {}, &NodeReport::Card::exposure_seconds);
  return least == report.cards.end() ? 0 : least->exposure_seconds.value_or(0);
}

/// By verdict, then by history, then by how little was tested.
std::vector<RankedNode> ranking_of(std::span<const NodeReport> reports) {
  std::vector<RankedNode> ranking;
  ranking.reserve(reports.size());
  for (const NodeReport& report : reports)
    ranking.push_back({report.host, report.verdict, least_exposure(report), report.past});
  std::ranges::stable_sort(ranking, std::greater(), [](const RankedNode& node) {
    const std::optional<NodeReport::Past>& known = node.history.or_default();
    const NodeReport::Past past = known.value_or(NodeReport::Past());
    return std::tuple(node.verdict, past.faults, past.warnings, !known, -node.exposure_seconds);
  });
  return ranking;
}

}  // namespace

Fleet summarize_fleet(std::vector<NodeReport> reports, std::span<const std::string> expected_hosts) {
  Fleet fleet;
  FleetWarnings& warnings = fleet.warnings;
  warn_of_repeated_hosts(warnings, reports);
  refuse_repeated_cards(reports);
  add_missing(reports, expected_hosts);
  const bool any_real =
      std::ranges::any_of(reports, [](const NodeReport& report) { return !report.cards.empty() && !report.simulated; });
  for (NodeReport& report : reports) {
    if (any_real && report.simulated) report.discount(Discount::simulated, "its GPUs were simulated");
  }
  std::ranges::sort(reports, [](const NodeReport& a, const NodeReport& b) {
    return std::tie(b.verdict, a.host) < std::tie(a.verdict, b.host);
  });

  for (const NodeReport& report : reports) {
    constexpr size_t VerdictCounts::*kCounts[] = {&VerdictCounts::pass, &VerdictCounts::inconclusive,
                                                  &VerdictCounts::fail};
    ++(fleet.counts.*kCounts[static_cast<size_t>(report.verdict)]);
    fleet.gpus += report.cards.size();
    fleet.simulated |= report.simulated;
    fleet.injected |= report.injected;
    if (report.verdict != Verdict::pass) fleet.outliers.push_back(outlier_of(report));
  }
  warn_of_oddities(warnings, reports, [](const NodeReport& report) {
    return fmt::format("{} GPU{}", report.cards.size(), report.cards.size() == 1 ? "" : "s");
  });
  warn_of_oddities(warnings, reports, [](const NodeReport& report) { return "driver " + report.driver; });
  warn_of_oddities(warnings, reports,
                   [](const NodeReport& report) { return fmt::format("{} checks selected", report.checks); });
  warn_of_weak_reports(warnings, reports);
  warn_of_slow_cards(warnings, reports);
  pass_on_warnings(warnings, reports);

  if (!reports.empty()) fleet.verdict = reports.front().verdict;
  fleet.nodes = reports.size();
  fleet.least_tried = least_tried_of(reports);
  fleet.ranking = ranking_of(reports);
  return fleet;
}

Json fleet_json(const Fleet& fleet) { return fleet; }

}  // namespace gpusoak
