#include "daemon/report/fleet_comparison.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/report/headline.h"

namespace gpusoak {
namespace {

using FleetWarnings = std::vector<FleetWarning>;

/// The median speeds of the fleet.
class Medians {
 public:
  explicit Medians(std::span<const NodeReport> reports) {
    std::map<Key, std::vector<double>> all;
    for (const NodeReport& report : reports) {
      for_each_speed(report, [&](int /*gpu*/, const Key& key, double speed) { all[key].push_back(speed); });
    }
    for (auto& [key, speeds] : all) medians_[key] = median(std::move(speeds));
  }

  /// By GPU and check. Of a card's links, the slowest counts.
  std::map<int, std::map<std::string, double>> shares_of(const NodeReport& report) const {
    std::map<int, std::map<std::string, double>> shares;
    for_each_speed(report, [&](int gpu, const Key& key, double speed) {
      const double share = speed / medians_.at(key);
      double& least = shares[gpu].try_emplace(key.check, share).first->second;
      least = std::min(least, share);
    });
    return shares;
  }

 private:
  struct Key {
    std::string model;
    std::string check;
    std::string pair;

    bool operator<(const Key& other) const {
      return std::tie(check, pair, model) < std::tie(other.check, other.pair, other.model);
    }
  };

  static void for_each_speed(const NodeReport& report, const std::function<void(int, const Key&, double)>& visit) {
    for (const CardMeasurements& card : report.measurements.cards) {
      const GpuIdentity& id = card.identity;
      for (const auto& [check, speed] : card.speeds) {
        if (speed > 0) visit(id.index, {id.model, check, ""}, speed);
      }
      for (const LinkSpeed& link : report.measurements.links) {
        if (link.from == id.index && link.bytes_per_second > 0)
          visit(id.index, {id.model, link.check, link.pair()}, link.bytes_per_second);
      }
    }
  }

  std::map<Key, double> medians_;
};

void warn(FleetWarnings& warnings, const NodeReport& report, const std::string& text) {
  warnings.push_back({report.host, text});
}

double median_of(std::span<const NodeReport> reports, double NodeReport::*figure) {
  std::vector<double> values;
  for (const NodeReport& report : reports) {
    if (!report.cards.empty()) values.push_back(report.*figure);
  }
  std::ranges::sort(values);
  return values.empty() ? 0 : values[values.size() / 2];
}

void warn_of_weak_reports(FleetWarnings& warnings, std::span<const NodeReport> reports) {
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

/// Names the nodes whose value isn't the commonest.
template <class Describe>
void warn_of_oddities(FleetWarnings& warnings, std::span<const NodeReport> reports, Describe describe) {
  std::map<std::string, size_t> counts;
  for (const NodeReport& report : reports) counts[describe(report)] += report.cards.empty() ? 0 : 1;
  const auto usual = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  for (const NodeReport& report : reports) {
    if (report.cards.empty() || counts[describe(report)] == usual->second) continue;
    warn(warnings, report, fmt::format("has {}; most have {}", describe(report), usual->first));
  }
}

/// Cards that have the same one share it.
void warn_of_cards(FleetWarnings& warnings, const NodeReport& report, const Medians& medians) {
  std::vector<std::pair<std::string, std::vector<int>>> texts;
  const auto add = [&](int gpu, const std::string& text) {
    auto same = std::ranges::find(texts, text, &std::pair<std::string, std::vector<int>>::first);
    if (same == texts.end()) same = texts.insert(same, {text, {}});
    same->second.push_back(gpu);
  };
  const auto shares = medians.shares_of(report);
  for (const NodeReport::Card& card : report.cards) {
    std::vector<std::string> slow;
    for (const auto& [check, share] : value_or_zero(shares, card.index)) {
      // One slow card slows a link of each of the others.
      if (share < kSlowShare && !link_check_named(check))
        slow.push_back(fmt::format("{} ({:.0f}%)", check, 100 * share));
    }
    if (!slow.empty())
      warn(warnings, report, fmt::format("GPU {} is slower than its model's median in {}", card.index, join(slow)));
    for (const std::string& text : card.warnings) {
      if (slow.empty() || !text.starts_with(kSlowerThanNeighbours)) add(card.index, text);
    }
  }
  for (const auto& [text, gpus] : texts) warn(warnings, report, fmt::format("GPU {}: {}", indices_text(gpus), text));
}

}  // namespace

std::vector<NodeSpeeds> compare_speeds(std::span<const NodeReport> reports) {
  const Medians medians(reports);
  std::vector<NodeSpeeds> nodes;
  for (const NodeReport& report : reports) {
    NodeSpeeds node{report.host};
    for (const auto& [gpu, by_check] : medians.shares_of(report)) {
      for (const auto& [check, share] : by_check) {
        SpeedShare& least = node.kernels.try_emplace(check, SpeedShare{gpu, share}).first->second;
        if (share < least.share) least = {gpu, share};
      }
    }
    if (node.kernels.empty()) continue;
    node.slowest =
        std::ranges::min_element(node.kernels, {}, [](const auto& entry) { return entry.second.share; })->first;
    nodes.push_back(std::move(node));
  }
  std::ranges::stable_sort(nodes, {}, [](const NodeSpeeds& node) { return node.kernels.at(node.slowest).share; });
  return nodes;
}

/// Containers may share a host name, so this alone proves nothing.
std::vector<FleetWarning> repeated_hosts(std::span<const NodeReport> reports) {
  FleetWarnings warnings;
  constexpr size_t kNamed = 5;
  std::map<std::string, std::vector<std::string>> files;  // by host
  for (const NodeReport& report : reports) {
    if (!report.cards.empty()) files[report.host].push_back(report.file);
  }
  for (const auto& [host, all] : files) {
    if (all.size() < 2) continue;
    const auto named = std::span(all).first(std::min(kNamed, all.size()));
    warnings.push_back({host, fmt::format("{} reports are from this host: {}{}", all.size(), join(named),
                                          all.size() > kNamed ? " and others" : "")});
  }
  return warnings;
}

std::vector<FleetWarning> fleet_warnings(std::span<const NodeReport> reports) {
  FleetWarnings warnings;
  warn_of_oddities(warnings, reports, [](const NodeReport& report) {
    return fmt::format("{} GPU{}", report.cards.size(), report.cards.size() == 1 ? "" : "s");
  });
  warn_of_oddities(warnings, reports, [](const NodeReport& report) { return "driver " + report.driver; });
  warn_of_oddities(warnings, reports,
                   [](const NodeReport& report) { return fmt::format("{} checks selected", report.checks); });
  warn_of_weak_reports(warnings, reports);
  const Medians medians(reports);
  for (const NodeReport& report : reports) warn_of_cards(warnings, report, medians);
  std::set<std::pair<std::string, std::string>> seen;
  std::erase_if(warnings,
                [&](const FleetWarning& warning) { return !seen.emplace(warning.host, warning.text).second; });
  return warnings;
}

}  // namespace gpusoak
