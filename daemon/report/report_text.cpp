// The report for a terminal: is anything wrong, on which card, what to do, and how we know.
#include <fmt/core.h>

#include "daemon/report/overview.h"
#include "daemon/report/report.h"

namespace gpusoak {
namespace {

/// How many of the known bugs showed, as proof that the comparison sees wrong results.
std::string reproducer_line(const Json& report) {
  std::set<std::string> ran;
  std::set<std::string> showed;
  for (const Json& gpu : report.at("gpus")) {
    for (const Json& bug : gpu.at("reproducers")) {
      const auto subject = bug.get<SubjectName>();
      const std::string name = subject.text();
      if (subject.is_capsule()) continue;
      if (bug.at("run_trials") > 0) ran.insert(name);
      if (bug.at("run_failures") > 0) showed.insert(name);
    }
  }
  if (ran.empty()) return "";
  return wrapped(fmt::format(
      "As a test of itself, gpusoak ran {} kernels with known bugs and caught {}. They don't count against a GPU.",
      ran.size(), showed.size()));
}

std::string attention_text(const Json& gpu) {
  std::string text = wrapped(fmt::format("GPU {}: {}", gpu.at("gpu").dump(), outcome_of(gpu)));
  text += wrapped(identity_line(gpu), "  Card: ");
  for (const std::string& finding : findings_on(gpu)) text += wrapped(finding, "  - ");
  for (const std::string& warning : texts(gpu.at("warnings"))) text += wrapped(warning, "  Warning: ");
  int number = 0;
  for (const Json& step : gpu.at("next_steps")) {
    ++number;
    text += (number == 1 ? "  What to do:\n" : "") + wrapped(step.at("text"), fmt::format("  {}. ", number));
    for (const std::string& command : texts(step.at("commands"))) text += wrapped_command(command, "       ");
  }
  return text;
}

/// Eight receivers fit side by side.
std::string matrix_text(const Rows& matrix) {
  constexpr size_t kColumns = 8;
  std::string text;
  for (size_t first = 1; !matrix.empty() && first < matrix.front().size(); first += kColumns) {
    Rows block;
    for (const std::vector<std::string>& row : matrix) {
      std::vector<std::string>& cells = block.emplace_back(1, row.front());
      for (size_t column = first; column < std::min(row.size(), first + kColumns); ++column)
        cells.push_back(row[column]);
    }
    text += fmt::format("\n{}", table_text(block));
  }
  const std::string legend = link_legend(matrix);
  return legend.empty() ? text : text + wrapped(legend);
}

}  // namespace

std::string report_text(const Json& report) {
  std::string text = headline(report) + "\n";
  // The headline of a failure says as much.
  if (report.at("drain") == true && verdict_of(report) != Verdict::fail) text += drain_line(report) + "\n";
  text += wrapped(node_line(report));
  if (const auto exposure = exposure_line(report)) text += wrapped(*exposure);
  for (const std::string& notice : notices_of(report)) text += wrapped(notice);
  if (!report.at("gpus").empty()) text += fmt::format("\n{}", table_text(verdict_rows(report)));
  for (const Json& gpu : gpus_needing_attention(report)) text += fmt::format("\n{}", attention_text(gpu));
  if (!report.at("gpus").empty()) text += fmt::format("\n{}", table_text(speed_rows(report)));
  text += matrix_text(link_rows(report)) + "\n";
  if (const std::string seed = report.at("seed"); !seed.empty())
    text += wrapped(fmt::format("Ran for {} with seed {}.", duration_text(report.at("seconds")), seed));
  text += reproducer_line(report);
  for (const std::string& line : scope_of(report)) text += wrapped(line);
  return text;
}

Rows progress_rows(const NodeStatus& node) {
  Rows rows{{"GPU", "Result", "Phase", "Trials", "Failures", "Temp", "Power"}};
  for (const GpuStatus& gpu : node.gpus) {
    Tally run;
    for (const auto& [name, subject] : gpu.work.subjects) run += name.is_check() ? subject.tally : Tally();
    const Judgement& judgement = gpu.judgement;
    std::string result = judgement.reason_code();
    if (judgement.verdict() == Verdict::fail) result = "FAIL";
    if (judgement.reason == Reason::none || judgement.reason == Reason::untested)
      result = gpu.untested.empty() ? "ok so far" : "first pass";
    if (gpu.is_too_hot_to_test()) result = "too hot";
    const Telemetry& telemetry = gpu.health.telemetry;
    // The phase changes all the time, and the columns shouldn't move with it.
    rows.push_back(
        {std::to_string(gpu.identity.index), fmt::format("{:10}", result),
         fmt::format("{:11}", gpu.usage.activity == Activity::testing ? gpu.work.phase : name_of(gpu.usage.activity)),
         count_text(static_cast<double>(run.trials)), count_text(static_cast<double>(run.failures)),
         reading_text(telemetry.get(Reading::temperature_celsius), "C"),
         reading_text(telemetry.get(Reading::power_watts), "W")});
  }
  return rows;
}

}  // namespace gpusoak
