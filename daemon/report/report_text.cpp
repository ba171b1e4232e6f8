// The report for a terminal: is anything wrong, on which card, what to do, and how we know.
#include <fmt/core.h>

#include "daemon/report/headline.h"
#include "daemon/report/overview.h"
#include "daemon/report/renderings.h"

namespace gpusoak {
namespace {

/// How many of the known bugs showed, as proof that the comparison sees wrong results.
std::string reproducer_line(const Report& report) {
  std::set<SubjectName> ran;
  std::set<SubjectName> showed;
  for (const GpuReport& gpu : report.gpus) {
    for (const ReproducerReport& bug : gpu.reproducers) {
      if (bug.subject().is_capsule()) continue;
      if (bug.run_trials > 0) ran.insert(bug.subject());
      if (bug.run_failures > 0) showed.insert(bug.subject());
    }
  }
  if (ran.empty()) return "";
  return wrapped(fmt::format(
      "As a test of itself, gpusoak ran {} kernels with known bugs and caught {}. They don't count against a GPU.",
      ran.size(), showed.size()));
}

std::string attention_text(const GpuReport& gpu) {
  std::string text = wrapped(fmt::format("GPU {}: {}", gpu.gpu, outcome_of(gpu)));
  text += wrapped(identity_line(gpu), "  Card: ");
  for (const std::string& finding : findings_on(gpu)) text += wrapped(finding, "  - ");
  for (const std::string& warning : gpu.warnings) text += wrapped(warning, "  Warning: ");
  int number = 0;
  for (const NextStep& step : gpu.next_steps) {
    ++number;
    text += (number == 1 ? "  What to do:\n" : "") + wrapped(step.text, fmt::format("  {}. ", number));
    for (const std::string& command : step.commands) text += wrapped_command(command, "       ");
  }
  return text;
}

/// Eight receivers fit side by side.
std::string matrix_text(const Report& report) {
  constexpr size_t kColumns = 8;
  const Rows matrix = link_rows(report);
  if (matrix.empty()) return "";
  std::string text;
  for (size_t first = 1; first < matrix.front().size(); first += kColumns) {
    Rows block;
    for (const TableRow& row : matrix) {
      TableRow& cells = block.emplace_back(1, row.front());
      for (size_t column = first; column < std::min(row.size(), first + kColumns); ++column)
        cells.push_back(row[column]);
    }
    text += fmt::format("\n{}", table_text(block));
  }
  const std::string legend = link_legend(report);
  return legend.empty() ? text : text + wrapped(legend);
}

TableCell progress_cell(const GpuReport& gpu) {
  if (gpu.verdict == Verdict::fail) return {"FAIL", Tone::bad};
  if (gpu.is_too_hot_to_test()) return "too hot";
  if (gpu.verdict != Verdict::pass && gpu.reason_code != Reason::untested) return gpu.reason_code.name;
  return gpu.untested.empty() ? TableCell("ok so far", Tone::good) : TableCell("first pass");
}

}  // namespace

std::string report_text(const Report& report, Ink ink) {
  std::string text = painted(headline(report), tone_of(report.verdict), ink) + "\n";
  // The headline of a failure says as much.
  if (report.drain && report.verdict != Verdict::fail) text += drain_line(report) + "\n";
  text += wrapped(node_line(report));
  if (const auto exposure = exposure_line(report)) text += wrapped(*exposure);
  for (const std::string& notice : notices_of(report)) text += wrapped(notice);
  if (!report.gpus.empty()) text += fmt::format("\n{}", table_text(verdict_rows(report), ink));
  for (const GpuReport* const gpu : gpus_needing_attention(report)) text += fmt::format("\n{}", attention_text(*gpu));
  if (!report.gpus.empty()) text += fmt::format("\n{}", table_text(speed_rows(report)));
  text += matrix_text(report) + "\n";
  if (!report.seed.empty())
    text += wrapped(fmt::format("Ran for {} with seed {}.", duration_text(report.seconds), report.seed));
  text += reproducer_line(report);
  for (const std::string& line : scope_of(report)) text += wrapped(line);
  return text;
}

Rows progress_rows(const Report& report) {
  Rows rows{{"GPU", "Result", "Phase", "Trials", "Failures", "Temp", "Power"}};
  for (const GpuReport& gpu : report.gpus) {
    // The result and the phase change all the time, and the columns shouldn't move with them.
    const TableCell result = progress_cell(gpu);
    rows.push_back({std::to_string(gpu.gpu),
                    {fmt::format("{:10}", result.text), result.tone},
                    fmt::format("{:11}", gpu.state == Activity::testing ? gpu.phase : name_of(gpu.state)),
                    count_text(static_cast<double>(gpu.run_trials)),
                    count_text(static_cast<double>(gpu.run_failures)),
                    reading_text(gpu.telemetry.get(Reading::temperature_celsius), "C"),
                    reading_text(gpu.telemetry.get(Reading::power_watts), "W")});
  }
  return rows;
}

}  // namespace gpusoak
