#include "daemon/report/fleet.h"

#include <fmt/core.h>

#include <set>

#include "daemon/support/text.h"

namespace gpusoak {
namespace {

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
      reports.push_back({"", host, {Verdict::inconclusive, "missing", "there is no report from it"}});
  }
}

void warn(Json& warnings, const NodeReport& report, const std::string& text) {
  warnings.push_back({{"host", report.host}, {"text", text}});
}

/// A card can vouch for one node only. Simulated cards have the same UUIDs everywhere, so their run tells them apart.
void refuse_repeated_cards(std::vector<NodeReport>& reports) {
  std::map<std::string, std::string> files;  // by card
  for (NodeReport& report : reports) {
    for (const NodeReport::Card& card : report.cards) {
      const std::string identity = card.uuid.starts_with("GPU-") ? card.uuid : card.uuid + report.run;
      const auto [first, is_new] = files.try_emplace(identity, report.file);
      if (!is_new && report.judgement.verdict == Verdict::pass)
        report.judgement = {Verdict::inconclusive, "duplicate",
                            fmt::format("its GPU {} is in {} too", card.uuid, first->second)};
    }
  }
}

/// Containers may share a host name, so this alone proves nothing.
void warn_of_repeated_hosts(Json& warnings, const std::vector<NodeReport>& reports) {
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

void warn_of_weak_reports(Json& warnings, const std::vector<NodeReport>& reports) {
  constexpr double kOldSeconds = 7 * kSecondsPerDay;
  UnixTime newest = 0;
  for (const NodeReport& report : reports) newest = std::max(newest, report.ended.value_or(0));
  const double seconds = median_of(reports, &NodeReport::seconds);
  const double memory = median_of(reports, &NodeReport::memory_bytes);
  for (const NodeReport& report : reports) {
    if (report.cards.empty()) continue;
    if (report.ended && newest - *report.ended > kOldSeconds)
      warn(warnings, report,
           fmt::format("its report is from {}, and the newest from {}", iso_time(*report.ended), iso_time(newest)));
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

void pass_on_warnings(Json& warnings, const std::vector<NodeReport>& reports) {
  for (const NodeReport& report : reports) {
    for (const NodeReport::Card& card : report.cards) {
      for (const std::string& text : card.warnings) warn(warnings, report, fmt::format("GPU {}: {}", card.index, text));
    }
  }
}

/// Names the nodes whose value isn't the commonest.
template <class Describe>
void warn_of_oddities(Json& warnings, const std::vector<NodeReport>& reports, Describe describe) {
  std::map<std::string, size_t> counts;
  for (const NodeReport& report : reports) counts[describe(report)] += report.cards.empty() ? 0 : 1;
  const auto usual = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  for (const NodeReport& report : reports) {
    if (report.cards.empty() || counts[describe(report)] == usual->second) continue;
    warn(warnings, report, fmt::format("has {}; most have {}", describe(report), usual->first));
  }
}

void warn_of_slow_cards(Json& warnings, const std::vector<NodeReport>& reports) {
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

Json outlier_json(const NodeReport& report) {
  Json gpus = Json::array();
  Json failures = Json::array();
  for (const NodeReport::Card& card : report.cards) {
    if (card.verdict != Verdict::pass) gpus.push_back(card.index);
    if (card.verdict == Verdict::fail)
      failures.push_back({{"gpu", card.index},
                          {"uuid", card.uuid},
                          {"serial", card.serial},
                          {"incident", card.incident},
                          {"reason", card.reason}});
  }
  return {{"host", report.host},
          {"file", report.file},
          {"verdict", name_of(report.judgement.verdict)},
          {"reason_code", report.judgement.reason_code},
          {"reason", report.judgement.reason},
          {"gpus", gpus},
          {"failures", failures}};
}

/// Of the GPUs that passed. One whose report gives no exposure counts as having none.
Json least_tried_json(std::span<const NodeReport> reports) {
  Json least;
  for (const NodeReport& report : reports) {
    for (const NodeReport::Card& card : report.cards) {
      const double seconds = card.exposure_seconds.value_or(0);
      if (card.verdict == Verdict::pass && (least.is_null() || seconds < least.at("exposure_seconds")))
        least = {{"host", report.host}, {"gpu", card.index}, {"exposure_seconds", seconds}};
    }
  }
  return least;
}

double least_exposure(const NodeReport& report) {
  const auto least = std::ranges::min_element(report.cards, {}, &NodeReport::Card::exposure_seconds);
  return least == report.cards.end() ? 0 : least->exposure_seconds.value_or(0);
}

/// The likeliest culprit first: by verdict, then by history, then by how little was tested.
Json ranking_json(std::span<const NodeReport> reports) {
  std::vector<std::reference_wrapper<const NodeReport>> ranked(reports.begin(), reports.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const NodeReport& report) {
    const NodeReport::Past past = report.past.value_or(NodeReport::Past());
    return std::tuple(report.judgement.verdict, past.faults, past.warnings, !past.is_known, -least_exposure(report));
  });
  Json ranking = Json::array();
  for (const NodeReport& report : ranked) {
    Json& node = ranking.emplace_back(Json{
        {"host", report.host}, {"verdict", report.judgement.verdict}, {"exposure_seconds", least_exposure(report)}});
    if (!report.past) continue;
    const auto& [is_known, faults, warnings, worst] = *report.past;
    node["history"] = is_known ? Json{{"faults", faults}, {"warnings", warnings}, {"worst", worst}} : Json();
  }
  return ranking;
}

}  // namespace

Json summarize_fleet(std::vector<NodeReport> reports, std::span<const std::string> expected_hosts) {
  Json warnings = Json::array();
  warn_of_repeated_hosts(warnings, reports);
  refuse_repeated_cards(reports);
  add_missing(reports, expected_hosts);
  const bool any_real =
      std::ranges::any_of(reports, [](const NodeReport& report) { return !report.cards.empty() && !report.simulated; });
  for (NodeReport& report : reports) {
    if (any_real && report.simulated)
      report.judgement = {Verdict::inconclusive, "simulated", "its GPUs were simulated"};
  }
  std::ranges::sort(reports, [](const NodeReport& a, const NodeReport& b) {
    return std::tie(b.judgement.verdict, a.host) < std::tie(a.judgement.verdict, b.host);
  });

  Json outliers = Json::array();
  Json counts = {{"pass", 0}, {"inconclusive", 0}, {"fail", 0}};
  size_t gpus = 0;
  for (const NodeReport& report : reports) {
    Json& count = counts[name_of(report.judgement.verdict)];
    count = count.get<size_t>() + 1;
    gpus += report.cards.size();
    if (report.judgement.verdict != Verdict::pass) outliers.push_back(outlier_json(report));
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

  const Verdict verdict = reports.empty() ? Verdict::inconclusive : reports.front().judgement.verdict;
  return {{"format", 1},
          {"verdict", name_of(verdict)},
          {"simulated", std::ranges::any_of(reports, &NodeReport::simulated)},
          {"injected", std::ranges::any_of(reports, &NodeReport::injected)},
          {"nodes", reports.size()},
          {"gpus", gpus},
          {"counts", counts},
          {"least_tried", least_tried_json(reports)},
          {"outliers", outliers},
          {"ranking", ranking_json(reports)},
          {"warnings", warnings}};
}

}  // namespace gpusoak
