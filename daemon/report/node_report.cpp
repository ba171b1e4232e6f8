#include <fmt/core.h>

#include "daemon/report/fleet.h"
#include "daemon/report/report.h"
#include "daemon/support/exit.h"
#include "daemon/support/files.h"

namespace gpusoak {
namespace {

constexpr size_t kReportLimit = 16 << 20;

NodeReport::Card card_of(const Json& gpu) {
  NodeReport::Card card{gpu.at("gpu"),           gpu.value("model", ""), verdict_of(gpu),
                        gpu.value("reason", ""), gpu.value("uuid", ""),  gpu.value("serial", "")};
  card.exposure_seconds = gpu.value("exposure_seconds", card.exposure_seconds);
  card.warnings = gpu.value("warnings", card.warnings);
  for (const Json& incident : gpu.value("incidents", Json::array())) {
    if (card.incident.empty() && !incident.value("cleared", false)) card.incident = incident.at("id");
  }
  return card;
}

CardMeasurements measurements_of(const Json& gpu, const Json& selected) {
  CardMeasurements card{{.index = gpu.at("gpu"), .model = gpu.value("model", "")}};
  for (const char* check : kLinkCheckNames) {
    if (std::ranges::count(selected, check) > 0) card.checks.insert(check);
  }
  for (const Json& check : gpu.at("kernels")) {
    card.checks.insert(check.at("kernel").get<std::string>());
    for (const char* key : {"operations_per_second", "bytes_per_second"}) {
      if (check.contains(key)) card.speeds[check.at("kernel")] = check.at(key);
    }
  }
  if (!gpu.contains("health_warnings")) {
    // All that the first release recorded is the last reading.
    for (const auto& [reading, value] : gpu.value("telemetry", Telemetry()).readings)
      card.under_load[reading] = {value, value, value};
    return card;
  }
  std::vector<std::string>& warnings = card.health_warnings.emplace();
  for (const Json& warning : gpu.at("health_warnings")) warnings.push_back(warning.at("text"));
  for (const auto& [name, range] : gpu.at("readings_under_load").items()) {
    if (const auto reading = named<Reading>(name)) card.under_load[*reading] = {range.at(0), range.at(1), range.at(2)};
  }
  return card;
}

std::vector<LinkSpeed> link_speeds_of(const Json& links) {
  std::vector<LinkSpeed> speeds;
  for (const Json& link : links) {
    for (const auto& [check, checked] : link.at("kernels").items()) {
      if (checked.contains("bytes_per_second"))
        speeds.push_back({check, link.at("from"), link.at("to"), checked.at("bytes_per_second")});
    }
  }
  return speeds;
}

NodeReport::Past past_of(const Json& events) {
  NodeReport::Past past{.is_known = !events.is_null()};
  for (const Json& event : events) {
    const bool is_fault = event.at("fault");
    if (past.faults == 0 && (is_fault || past.warnings == 0)) {
      past.worst = fmt::format("GPU {} at {}: {}", event.at("gpu").get<int>(), event.at("time").get<std::string>(),
                               event.at("text").get<std::string>());
    }
    ++(is_fault ? past.faults : past.warnings);
  }
  return past;
}

/// A verdict only ever gets worse.
void object(NodeReport& report, NodeReport::Card& card, const Judgement& objection) {
  if (objection.verdict() > card.verdict) {
    card.verdict = objection.verdict();
    card.reason = objection.text;
  }
  if (objection.verdict() > report.judgement.verdict)
    report.judgement = {objection.verdict(), objection.reason_code(),
                        fmt::format("GPU {}: {}", card.index, objection.text)};
}

}  // namespace

NodeReport read_node_report(const std::filesystem::path& path) {
  try {
    const std::string text = read_file(path, kReportLimit);
    if (text.empty()) throw UsageError("it is empty");
    const Json json = parse_within_limits(text);
    if (json.at("format") != 1) throw UsageError("its format is " + json_text(json.at("format")) + ", not 1");
    NodeReport report{.file = path,
                      .host = json.at("host"),
                      .judgement = {verdict_of(json), json.value("reason_code", ""), json.value("reason", "")},
                      .run = json.value("host", "") + " " + json.value("seed", ""),
                      .simulated = json.at("simulated"),
                      .injected = json.at("injected"),
                      .driver = json.value("driver", ""),
                      .checks = json.at("selected_kernels").size(),
                      .ended = parse_iso_time(json.value("ended", "")),
                      .seconds = json.value("seconds", 0.0)};
    for (const Json& gpu : json.at("gpus")) {
      const NodeReport::Card& card = report.cards.emplace_back(card_of(gpu));
      report.measurements.cards.push_back(measurements_of(gpu, json.at("selected_kernels")));
      const double covered = gpu.value("memory_covered_bytes", 0.0);
      report.memory_bytes = report.cards.size() == 1 ? covered : std::min(report.memory_bytes, covered);
      if (card.verdict > report.judgement.verdict)
        report.judgement = {card.verdict, gpu.value("reason_code", ""), card.reason};
    }
    if (json.contains("links")) report.measurements.links = link_speeds_of(json.at("links"));
    if (json.contains("history")) report.past = past_of(json.at("history").at("events"));
    if (report.cards.empty() && report.judgement.verdict == Verdict::pass) throw UsageError("it passes no GPU");
    return report;
  } catch (const std::exception& error) {
    return {
        path,
        path.stem(),
        {Verdict::inconclusive, "broken", fmt::format("{} isn't a usable report: {}", path.string(), error.what())}};
  }
}

void apply_limits(NodeReport& report, std::span<const Limit> limits, const std::string& model) {
  for (size_t i = 0; i < report.cards.size(); ++i) {
    NodeReport::Card& card = report.cards[i];
    for (const Limit& limit : limits) {
      if (limit.kind == LimitKind::baseline && card.model != model) {
        object(report, card,
               {Reason::untested, fmt::format("the baseline is of another model: {}, not {}", model, card.model)});
        continue;
      }
      const Assessment assessment = assess(limit, report.measurements.cards[i], report.measurements);
      if (assessment.outcome == Assessment::missed) object(report, card, {Reason::below_spec, assessment.text});
      if (assessment.is_unmeasured()) object(report, card, {Reason::untested, assessment.text});
    }
  }
}

}  // namespace gpusoak
