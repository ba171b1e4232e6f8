// The report as one page, to attach to a ticket or to watch live: is anything wrong, on which card, what to do, and how
// we know.
#include <fmt/core.h>

#include "daemon/report/findings.h"
#include "daemon/report/headline.h"
#include "daemon/report/overview.h"
#include "daemon/report/page_evidence.h"

namespace gpusoak {
namespace {

/// The terminal's two tables, side by side.
Html overview_of(const Report& report, Occasion occasion) {
  if (!shows_tables(report, occasion)) return {};
  Rows rows = verdict_rows(report, occasion);
  const Rows speeds = speed_rows(report);
  for (size_t i = 0; i < rows.size(); ++i) rows[i].insert(rows[i].end(), speeds[i].begin() + 1, speeds[i].end());
  return fill("overview", {{"table", html_table(rows, "overview")}});
}

Html attention_to(const GpuReport& gpu) {
  return fill("attention", {{"uuid", gpu.uuid},
                            {"class", gpu.drain ? class_of(Tone::bad) : class_of(tone_of(gpu))},
                            {"index", std::to_string(gpu.gpu)},
                            {"outcome", outcome_of(gpu)},
                            {"identity", identity_line(gpu)},
                            {"findings", html_list(findings_on(gpu))},
                            {"warnings", fill_each("warning", gpu.warnings)}});
}

/// They follow all findings, so that those share the first screen.
Html steps_of(const Report& report, Occasion occasion) {
  Html all = html_steps("steps-node", "The node", report.next_steps);
  for (const GpuReport* const gpu : gpus_needing_attention(report))
    all += html_steps("steps-" + gpu->uuid, fmt::format("GPU {}", gpu->gpu), gpu->next_steps);
  return all.markup.empty() ? all : fill("section", {{"title", steps_heading(occasion)}, {"body", all}});
}

Html links_of(const Report& report) {
  const Rows rows = link_rows(report);
  if (rows.empty()) return {};
  return fill("links", {{"matrix", html_table(rows, "matrix")}, {"legend", link_legend(report)}});
}

/// Those that are fit for jobs start folded, unless there is only one.
Html evidence_of(const Report& report) {
  Html all;
  for (const GpuReport* const gpu : worst_first(report))
    all += evidence_on(*gpu, report.ended, gpu->drain || report.gpus.size() == 1);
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

std::string report_page(const Report& report, Occasion occasion) {
  Html attention;
  for (const GpuReport* const gpu : gpus_needing_attention(report)) attention += attention_to(*gpu);
  const std::string exposure = exposure_line(report).value_or("");
  const bool has_passed = report.verdict == Verdict::pass;
  const Html body =
      fill("report", {{"banner", fill("banner", {{"verdict", class_of(tone_of(report))}, {"text", headline(report)}})},
                      {"exposure", has_passed ? exposure : ""},
                      {"node", node_line(report)},
                      {"serials", serials_line(report).value_or("")},
                      {"period", period_line(report) + (occasion == Occasion::live ? " This page is live." : "")},
                      {"notices", fill_each("notice", notices_of(report))},
                      {"attention", attention},
                      {"steps", steps_of(report, occasion)},
                      {"overview", overview_of(report, occasion)},
                      {"others", has_passed ? "" : exposure},
                      {"links", links_of(report)},
                      {"scope", html_list(scope_of(report))},
                      {"evidence", evidence_of(report)},
                      {"bugs", occasion == Occasion::for_vendor ? Html() : bugs_of(report.gpus)},
                      {"version", report.version}});
  return html_document(fmt::format("gpusoak on {}: {}", report.host, headline(report)), body,
                       occasion == Occasion::live ? Updates::live : Updates::never);
}

}  // namespace gpusoak
