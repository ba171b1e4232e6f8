// The report for a terminal: is anything wrong, on which card, what to do, and how we know.
#include <fmt/core.h>

#include "daemon/report/findings.h"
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

std::string attention_text(const GpuReport& gpu, Occasion occasion) {
  std::string text = wrapped(fmt::format("GPU {}: {}", gpu.gpu, outcome_of(gpu)));
  text += wrapped(identity_line(gpu), "  Card: ");
  for (const std::string& finding : findings_on(gpu)) text += wrapped(finding, "  - ");
  for (const std::string& warning : gpu.warnings) text += wrapped(warning, "  Warning: ");
  return text + steps_text(gpu.next_steps, steps_heading(occasion), "  ");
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

std::string report_text(const Report& report, Occasion occasion, Ink ink) {
  std::string text = painted(headline(report), tone_of(report), ink) + "\n";
  // The headline of a failure says as much.
  if (report.drain && report.verdict != Verdict::fail) text += drain_line(report) + "\n";
  text += wrapped(node_line(report));
  if (const auto serials = serials_line(report); serials && (report.drain || occasion == Occasion::for_vendor))
    text += wrapped(*serials);
  if (const auto exposure = exposure_line(report)) text += wrapped(*exposure);
  for (const std::string& notice : notices_of(report)) text += wrapped(notice);
  text += steps_text(report.next_steps, steps_heading(occasion), "");
  const bool has_tables = shows_tables(report, occasion);
  if (has_tables) text += fmt::format("\n{}", table_text(verdict_rows(report, occasion), ink));
  for (const GpuReport* const gpu : gpus_needing_attention(report))
    text += fmt::format("\n{}", attention_text(*gpu, occasion));
  const bool has_speeds = std::ranges::any_of(report.gpus, [](const GpuReport& gpu) { return gpu.run_trials > 0; });
  if (has_speeds || (has_tables && !report.seed.empty())) text += fmt::format("\n{}", table_text(speed_rows(report)));
  text += matrix_text(report) + "\n" + wrapped(period_line(report));
  if (occasion != Occasion::for_vendor) text += reproducer_line(report);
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
                    fmt::format("{:11}", gpu.state == Activity::testing ? gpu.phase : activity_text(gpu.state)),
                    count_text(static_cast<double>(gpu.run_trials)),
                    count_text(static_cast<double>(gpu.run_failures)),
                    reading_text(gpu.telemetry.get(Reading::temperature_celsius), "C"),
                    reading_text(gpu.telemetry.get(Reading::power_watts), "W")});
  }
  return rows;
}

}  // namespace gpusoak
