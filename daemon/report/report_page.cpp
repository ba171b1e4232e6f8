// The report as one page, to attach to a ticket or to watch live: is anything wrong, on which card, what to do, and how
// we know.
#include <fmt/core.h>

#include "daemon/report/page_evidence.h"
#include "daemon/report/report.h"

namespace gpusoak {
namespace {

/// The terminal's two tables, side by side.
Html overview_of(const Json& report) {
  if (report.at("gpus").empty()) return {};
  Rows rows = verdict_rows(report);
  const Rows speeds = speed_rows(report);
  for (size_t i = 0; i < rows.size(); ++i) rows[i].insert(rows[i].end(), speeds[i].begin() + 1, speeds[i].end());
  return html_table(rows, "overview");
}

Html attention_to(const Json& gpu) {
  Html steps;
  for (const Json& step : gpu.at("next_steps"))
    steps += fill("step", {{"text", step.at("text").get<std::string>()},
                           {"commands", fill_each("command", texts(step.at("commands")))}});
  return fill("attention", {{"uuid", gpu.at("uuid").get<std::string>()},
                            {"class", name_of(verdict_of(gpu))},
                            {"index", gpu.at("gpu").dump()},
                            {"outcome", outcome_of(gpu)},
                            {"identity", identity_line(gpu)},
                            {"findings", html_list(findings_on(gpu))},
                            {"warnings", fill_each("warning", texts(gpu.at("warnings")))},
                            {"steps", steps.markup.empty() ? Html() : fill("steps", {{"steps", steps}})}});
}

Html links_of(const Json& report) {
  const Rows rows = link_rows(report);
  return rows.empty() ? Html() : fill("links", {{"matrix", html_table(rows, "matrix")}, {"legend", link_legend(rows)}});
}

/// The worst first. Those that didn't fail start folded, unless there is only one.
Html evidence_of(const Json& gpus) {
  Html all;
  for (const Verdict verdict : {Verdict::fail, Verdict::inconclusive, Verdict::pass}) {
    for (const Json& gpu : gpus) {
      if (verdict_of(gpu) == verdict) all += evidence_on(gpu, verdict == Verdict::fail || gpus.size() == 1);
    }
  }
  return all;
}

/// All GPUs together.
Html bugs_of(const Json& gpus) {
  std::map<std::string, std::vector<Json>> by_name;
  for (const Json& gpu : gpus) {
    for (const Json& bug : gpu.at("reproducers")) by_name[bug.get<SubjectName>().text()].push_back(bug);
  }
  Rows table{{"Known bug", "Trials in this run", "Caught"}};
  Rows capsules{{"Capsule", "Trials in this run", "Differed"}};
  std::vector<ShapeRow> shapes;
  for (const auto& [name, bugs] : by_name) {
    Tally run;
    for (const Json& bug : bugs) run += {bug.at("run_trials"), bug.at("run_failures")};
    if (run.trials == 0) continue;
    const std::string trials = count_text(static_cast<double>(run.trials));
    if (SubjectName{name}.is_capsule()) {
      capsules.push_back({bugs.front().at("kernel"), trials, run.failures > 0 ? rate_text(run.ratio()) : "never"});
      continue;
    }
    table.push_back({name, trials, run.failures > 0 ? rate_text(run.ratio()) : "not provoked"});
    shapes.push_back({name, bugs});
  }
  Html sections;
  if (!shapes.empty())
    sections += fill("bugs", {{"table", html_table(table, "cards")}, {"shapes", shape_tables(shapes, Hue::calm)}});
  if (capsules.size() > 1) sections += fill("unqualified", {{"table", html_table(capsules, "cards")}});
  return sections;
}

}  // namespace

std::string report_page(const Json& report, bool live) {
  const auto field = [&](const char* key) { return report.at(key).get<std::string>(); };
  Html attention;
  for (const Json& gpu : gpus_needing_attention(report)) attention += attention_to(gpu);
  const Html body = fill(
      "report",
      {{"banner", fill("banner", {{"verdict", field("verdict")}, {"text", headline(report)}})},
       {"exposure", exposure_line(report).value_or("")},
       {"node", node_line(report)},
       {"period", fmt::format("From {} to {}{}", field("started"), field("ended"), live ? ", and updated live" : "")},
       {"notices", fill_each("notice", notices_of(report))},
       {"overview", overview_of(report)},
       {"attention", attention},
       {"links", links_of(report)},
       {"scope", html_list(scope_of(report))},
       {"evidence", evidence_of(report.at("gpus"))},
       {"bugs", bugs_of(report.at("gpus"))},
       {"version", field("version")},
       {"seed", field("seed")}});
  return html_document(fmt::format("gpusoak on {}: {}", field("host"), headline(report)), body,
                       live ? Updates::live : Updates::never);
}

}  // namespace gpusoak
