// The report for a terminal.
#include <fmt/core.h>

#include "daemon/report/report.h"
#include "daemon/report/summary.h"
#include "daemon/support/text.h"

namespace gpusoak {
namespace {

std::string reading_text(const std::optional<double>& value, const char* unit) {
  return value ? fmt::format("{:.0f} {}", *value, unit) : "-";
}

/// How many of the known bugs showed, as proof that the comparison sees wrong results.
std::string reproducer_line(const Json& report) {
  std::set<std::string> ran;
  std::set<std::string> showed;
  for (const Json& gpu : report.at("gpus")) {
    for (const Json& bug : gpu.at("reproducers")) {
      const std::string name = SubjectName{bug.at("kernel"), bug.at("bug")}.text();
      if (bug.at("run_trials") > 0) ran.insert(name);
      if (bug.at("run_failures") > 0) showed.insert(name);
    }
  }
  if (ran.empty()) return "";
  return fmt::format("{} of {} known bugs were provoked and seen; they don't count against a GPU.\n", showed.size(),
                     ran.size());
}

/// How rare a defect the GPUs that passed would have shown. Each check counts as on the GPU that ran least of it.
std::optional<std::string> rarity_line(const Json& report) {
  std::map<std::string, double> rates;
  for (const Json& gpu : report.at("gpus")) {
    if (verdict_of(gpu) != Verdict::pass) continue;
    for (const Json& check : gpu.at("kernels")) {
      const Json rate = check.value("rarest_defect_seen", Json());
      if (!rate.is_null()) rates[check.at("kernel")] = std::max(rates[check.at("kernel")], rate.get<double>());
    }
  }
  if (rates.empty()) return std::nullopt;
  const auto [most, least] = std::ranges::minmax_element(rates, {}, [](const auto& entry) { return entry.second; });
  std::string line =
      fmt::format("With 95% confidence, this pass would have seen a defect on one SM that spoils {} operations of {}",
                  one_in_text(least->second), least->first);
  if (least != most)
    line +=
        fmt::format(" (the least tested check), or {} of {} (the most tested)", one_in_text(most->second), most->first);
  return line + ".";
}

}  // namespace

std::string one_in_text(double rate) { return "1 in " + count_text(1 / rate); }

std::vector<std::string> texts(const Json& array) {
  std::vector<std::string> items;
  for (const Json& item : array) items.push_back(item.is_string() ? item.get<std::string>() : item.dump());
  return items;
}

Rows overview_rows(const Json& report) {
  Rows rows{{"GPU", "Model", "Verdict", "Trials", "Failures", "Rate below", "SMs", "Memory", "Hottest", "Peak power"}};
  for (const Json& gpu : report.at("gpus")) {
    const Json& bound = gpu.at("failure_ratio_upper_bound");
    rows.push_back(
        {gpu.at("gpu").dump(), gpu.at("model"), verdict_of(gpu) == Verdict::fail ? "FAIL" : gpu.at("verdict"),
         count_text(gpu.at("trials")), count_text(gpu.at("failures")), bound.is_null() ? "-" : rate_text(bound),
         gpu.at("sms_covered").dump() + "/" + gpu.at("sms").dump(), bytes_text(gpu.at("memory_covered_bytes")),
         reading_text(gpu.at("max_temperature_celsius").get<std::optional<double>>(), "C"),
         reading_text(gpu.at("max_power_watts").get<std::optional<double>>(), "W")});
  }
  return rows;
}

Rows link_rows(const Json& report) {
  std::map<std::pair<int, int>, std::string> cells;
  bool any_tested = false;
  for (const Json& link : report.value("links", Json::array())) {
    const LinkState state = link.at("state");
    const Json& checks = link.at("kernels");
    const Json shown = checks.value("peer_copy", checks.value("peer_access", Json::object()));
    constexpr const char* kWords[] = {"?", "", "n/a", "ERROR", "WRONG"};
    cells[{link.at("from"), link.at("to")}] = state == LinkState::ok
                                                  ? fmt::format("{:.0f}", shown.value("bytes_per_second", 0.0) / 1e9)
                                                  : kWords[static_cast<int>(state)];
    any_tested |= state != LinkState::untested;
  }
  if (!any_tested) return {};
  Rows rows{{"GB/s to GPU"}};
  for (const Json& from : report.at("gpus")) {
    rows.front().push_back(from.at("gpu").dump());
    std::vector<std::string> row{"from GPU " + from.at("gpu").dump()};
    for (const Json& to : report.at("gpus"))
      row.push_back(cells.try_emplace({from.at("gpu"), to.at("gpu")}, "-").first->second);
    rows.push_back(row);
  }
  return rows;
}

std::vector<std::string> remarks_on(const Json& gpu) {
  std::vector<std::string> remarks;
  if (verdict_of(gpu) != Verdict::pass)
    remarks.push_back(gpu.at("reason_code").get<std::string>() + ": " + gpu.at("reason").get<std::string>());
  const Json& incidents = gpu.at("incidents");
  const auto first = std::find_if(incidents.begin(), incidents.end(),
                                  [](const Json& incident) { return incident.at("cleared") == false; });
  if (first != incidents.end()) {
    const auto incident = first->get<Incident>();
    if (incident.diagnosis) remarks.push_back(incident.diagnosis->text);
    remarks.push_back(
        fmt::format("incidents: {}{}", gpu.at("incident_count").dump(),
                    incident.kernel.empty() ? "" : "; to run the first again: gpusoak replay " + incident.id));
  }
  if (gpu.at("reason_code") != "busy" && !gpu.at("holds").empty())
    remarks.push_back("paused by " + join(texts(gpu.at("holds"))));
  for (const std::string& warning : texts(gpu.at("warnings"))) remarks.push_back("warning: " + warning);
  return remarks;
}

std::vector<std::string> limits_of(const Json& report) {
  std::vector<std::string> limits;
  if (report.at("simulated") == true) limits.emplace_back("These GPUs are simulated: no hardware was tested.");
  if (report.at("injected") == true)
    limits.emplace_back("Faults were injected on purpose: this says nothing against the hardware.");
  for (const std::string& warning : texts(report.at("warnings"))) limits.push_back("Warning: " + warning);
  const std::vector<std::string> selected = texts(report.at("selected_kernels"));
  const std::vector<std::string> deselected = texts(report.at("deselected_kernels"));
  if (!deselected.empty()) {
    limits.push_back(deselected.size() <= selected.size()
                         ? "Not selected: " + join(deselected)
                         : fmt::format("Only {} of {} checks were selected: {}", selected.size(),
                                       selected.size() + deselected.size(), join(selected)));
  }
  if (const auto line = rarity_line(report)) limits.push_back(*line);
  std::set<std::string> lacking;
  std::set<std::string> voted;
  for (const Json& gpu : report.at("gpus")) {
    if (const Json checks = gpu.value("voted_instead", Json::array()); !checks.empty())
      voted.insert(gpu.at("model").get<std::string>() + ", so its SMs voted in: " + join(texts(checks)));
    if (!gpu.at("not_applicable").empty())
      lacking.insert(gpu.at("model").get<std::string>() + ": " + join(texts(gpu.at("not_applicable"))));
  }
  for (const std::string& line : lacking) limits.push_back("Not applicable to " + line);
  for (const std::string& line : voted)
    limits.push_back("The host's model of the tensor cores doesn't hold on " + line);
  return limits;
}

std::string report_text(const Json& report) {
  std::string text = headline(report) + "\n";
  if (!report.at("gpus").empty()) text += "\n" + table_text(overview_rows(report));
  if (const Rows links = link_rows(report); !links.empty()) text += "\n" + table_text(links);
  for (const Json& gpu : report.at("gpus")) {
    const std::vector<std::string> remarks = remarks_on(gpu);
    if (remarks.empty()) continue;
    text += printable(fmt::format("GPU {} ({}, serial {})", gpu.at("gpu").dump(), gpu.at("uuid").get<std::string>(),
                                  gpu.at("serial").get<std::string>()))
                .insert(0, "\n") +
            "\n";
    for (const std::string& remark : remarks) text += "  " + printable(remark) + "\n";
  }
  text += fmt::format("\nRan for {} with seed {}.\n", duration_text(report.at("seconds")),
                      report.at("seed").get<std::string>());
  text += reproducer_line(report);
  for (const std::string& limit : limits_of(report)) text += printable(limit) + "\n";
  return text;
}

std::vector<std::string> progress_lines(const NodeStatus& node) {
  std::vector<std::string> lines;
  for (const GpuStatus& gpu : node.gpus) {
    Tally run;
    for (const auto& [name, subject] : gpu.work.subjects) run += name.bug.empty() ? subject.tally : Tally();
    const Judgement& judgement = gpu.judgement;
    std::string standing = judgement.reason == Reason::untested ? "first pass" : judgement.reason_code();
    if (judgement.verdict() != Verdict::inconclusive)
      standing = judgement.verdict() == Verdict::fail ? "FAILED" : "ok so far";
    const Telemetry& telemetry = gpu.health.telemetry;
    lines.push_back(fmt::format("GPU {:<2} {:11} {:>5} trials {:>5} failures {:>5} {:>6}  {}", gpu.identity.index,
                                gpu.work.activity == Activity::testing ? gpu.work.phase : name_of(gpu.work.activity),
                                count_text(static_cast<double>(run.trials)),
                                count_text(static_cast<double>(run.failures)),
                                reading_text(telemetry.get(Reading::temperature_celsius), "C"),
                                reading_text(telemetry.get(Reading::power_watts), "W"), standing));
  }
  return lines;
}

}  // namespace gpusoak
