// The report as one page, to attach to a ticket or to watch live: is anything wrong, on which card, what to do, and how
// we know.
#include <fmt/core.h>

#include "daemon/report/headline.h"
#include "daemon/report/overview.h"
#include "daemon/report/page_evidence.h"

namespace gpusoak {
namespace {

/// The terminal's two tables, side by side.
Html overview_of(const Report& report) {
  if (report.gpus.empty()) return {};
  Rows rows = verdict_rows(report);
  const Rows speeds = speed_rows(report);
  for (size_t i = 0; i < rows.size(); ++i) rows[i].insert(rows[i].end(), speeds[i].begin() + 1, speeds[i].end());
  return html_table(rows, "overview");
}

Html attention_to(const GpuReport& gpu) {
  Html steps;
  for (const NextStep& step : gpu.next_steps)
    steps += fill("step", {{"text", step.text}, {"commands", fill_each("command", step.commands)}});
  return fill("attention", {{"uuid", gpu.uuid},
                            {"class", name_of(gpu.verdict)},
                            {"index", std::to_string(gpu.gpu)},
                            {"outcome", outcome_of(gpu)},
                            {"identity", identity_line(gpu)},
                            {"findings", html_list(findings_on(gpu))},
                            {"warnings", fill_each("warning", gpu.warnings)},
                            {"steps", steps.markup.empty() ? Html() : fill("steps", {{"steps", steps}})}});
}

Html links_of(const Report& report) {
  const Rows rows = link_rows(report);
  if (rows.empty()) return {};
  return fill("links", {{"matrix", html_table(rows, "matrix")}, {"legend", link_legend(report)}});
}

/// Those that didn't fail start folded, unless there is only one.
Html evidence_of(const Report& report) {
  Html all;
  for (const GpuReport* const gpu : worst_first(report))
    all += evidence_on(*gpu, gpu->verdict == Verdict::fail || report.gpus.size() == 1);
  return all;
}

/// All GPUs together.
Html bugs_of(std::span<const GpuReport> gpus) {
  std::map<SubjectName, std::vector<const SubjectReport*>> by_subject;
  for (const GpuReport& gpu : gpus) {
    for (const ReproducerReport& bug : gpu.reproducers) by_subject[bug.subject()].push_back(&bug);
  }
  Rows table{{"Known bug", "Trials in this run", "Caught"}};
  Rows capsules{{"Capsule", "Trials in this run", "Differed"}};
  std::vector<ShapeRow> shapes;
  for (const auto& [subject, bugs] : by_subject) {
    Tally run;
    for (const SubjectReport* const bug : bugs) run += bug->run();
    if (run.trials == 0) continue;
    const std::string trials = count_text(static_cast<double>(run.trials));
    if (subject.is_capsule()) {
      capsules.push_back({subject.kernel(), trials, run.failures > 0 ? rate_text(run.ratio()) : "never"});
      continue;
    }
    table.push_back({subject.text(), trials, run.failures > 0 ? rate_text(run.ratio()) : "not provoked"});
    shapes.push_back({subject.text(), bugs});
  }
  Html sections;
  if (!shapes.empty())
    sections += fill("bugs", {{"table", html_table(table, "cards")}, {"shapes", shape_tables(shapes, Hue::calm)}});
  if (capsules.size() > 1) sections += fill("unqualified", {{"table", html_table(capsules, "cards")}});
  return sections;
}

}  // namespace

std::string report_page(const Report& report, Updates updates) {
  Html attention;
  for (const GpuReport* const gpu : gpus_needing_attention(report)) attention += attention_to(*gpu);
  const Html body =
      fill("report", {{"banner", fill("banner", {{"verdict", name_of(report.verdict)}, {"text", headline(report)}})},
                      {"exposure", exposure_line(report).value_or("")},
                      {"node", node_line(report)},
                      {"period", fmt::format("From {} to {}{}", report.started.text(), report.ended.text(),
                                             updates == Updates::live ? ", and updated live" : "")},
                      {"notices", fill_each("notice", notices_of(report))},
                      {"overview", overview_of(report)},
                      {"attention", attention},
                      {"links", links_of(report)},
                      {"scope", html_list(scope_of(report))},
                      {"evidence", evidence_of(report)},
                      {"bugs", bugs_of(report.gpus)},
                      {"version", report.version},
                      {"seed", report.seed}});
  return html_document(fmt::format("gpusoak on {}: {}", report.host, headline(report)), body, updates);
}

}  // namespace gpusoak
