#include "daemon/report/node_report.h"

#include <fmt/core.h>

#include "daemon/report/findings.h"
#include "daemon/report/report_json.h"
#include "daemon/support/exit.h"

namespace gpusoak {
namespace {

NodeReport::Card card_of(const GpuReport& gpu) {
  const auto first = std::ranges::find(gpu.incidents, false, &Incident::cleared);
  return {gpu,
          gpu.gpu,
          gpu.model,
          gpu.uuid,
          gpu.serial,
          main_finding(gpu),
          first == gpu.incidents.end() ? "" : first->id,
          gpu.suspect_sms,
          gpu.corrupt_link.has_value(),
          true,
          gpu.warnings,
          gpu.exposure_seconds};
}

CardMeasurements measurements_of(const GpuReport& gpu, std::span<const std::string> selected) {
  CardMeasurements card{.identity = gpu.identity(), .under_load = gpu.readings_under_load};
  card.may_be_linked = gpu.verdict == Verdict::pass || gpu.reason_code == Reason::below_spec;
  for (const char* check : kLinkCheckNames) {
    if (std::ranges::count(selected, check) > 0) card.checks.insert(check);
  }
  for (const CheckReport& check : gpu.kernels) {
    card.checks.insert(check.kernel);
    if (const std::optional<Speed> speed = check.speed()) card.speeds[check.kernel] = speed->per_second;
  }
  if (!gpu.health_warnings) return card;
  std::vector<std::string>& warnings = card.health_warnings.emplace();
  for (const HealthWarning& warning : *gpu.health_warnings) warnings.push_back(warning.text);
  return card;
}

std::vector<LinkSpeed> link_speeds_of(std::span<const LinkReport> links) {
  std::vector<LinkSpeed> speeds;
  for (const LinkReport& link : links) {
    for (const auto& [check, checked] : link.kernels) {
      if (checked.bytes_per_second) speeds.push_back({check, link.from, link.to, *checked.bytes_per_second});
    }
  }
  return speeds;
}

std::optional<NodeReport::Past> past_of(const AskedHistory& history) {
  if (!history.events) return std::nullopt;
  NodeReport::Past past;
  for (const Trouble& event : *history.events) {
    if (past.faults == 0 && (event.fault || past.warnings == 0))
      past.worst = fmt::format("GPU {} at {}: {}", event.gpu, event.time.text(), event.text);
    ++(event.fault ? past.faults : past.warnings);
  }
  return past;
}

/// A verdict only ever gets worse.
void object(NodeReport& report, NodeReport::Card& card, const Judgement& objection) {
  if (objection.verdict() > card.verdict) {
    card.take(objection);
    card.finding = objection.text;
    card.is_in_its_report = false;
  }
  if (objection.verdict() > report.verdict)
    report.take(Judgement{objection.reason, fmt::format("GPU {}: {}", card.index, objection.text)});
}

}  // namespace

NodeReport read_node_report(const std::filesystem::path& path) {
  try {
    const Report saved = read_saved_report(path);
    NodeReport report;
    report.file = path;
    report.host = saved.host;
    report.run = saved.host + " " + saved.seed;
    report.driver = saved.driver;
    report.checks = saved.selected_kernels.size();
    report.ended = saved.ended.time;
    report.seconds = saved.seconds;
    report.problem = saved.problem.value_or(NodeProblem()).text;
    report.take(saved);
    report.simulated = saved.simulated;
    report.injected = saved.injected;
    for (const GpuReport& gpu : saved.gpus) {
      report.cards.push_back(card_of(gpu));
      report.measurements.cards.push_back(measurements_of(gpu, saved.selected_kernels));
      const auto covered = static_cast<double>(gpu.memory_covered_bytes);
      report.memory_bytes = report.cards.size() == 1 ? covered : std::min(report.memory_bytes, covered);
    }
    report.measurements.links = link_speeds_of(saved.links);
    if (saved.history) report.past.emplace(past_of(*saved.history));
    return report;
  } catch (const UsageError& error) {
    NodeReport broken{{}, {}, path, path.stem()};
    broken.discount(Discount::broken, fmt::format("{} isn't a usable report: {}", path.string(), error.what()));
    return broken;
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
