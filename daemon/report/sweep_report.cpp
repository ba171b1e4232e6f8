#include "daemon/report/sweep_report.h"

#include <fmt/core.h>

#include <set>

#include "daemon/report/markup.h"
#include "daemon/report/overview.h"

namespace gpusoak {
namespace {

Json cell_json(const Cell& cell) {
  const Launch& launch = cell.job.launch;
  Json out = rate_json(cell.tally);
  out.update({{"variant", cell.job.variant().name},
              {"grid", launch.grid},
              {"block", launch.block},
              {"blocks_per_sm", launch.blocks_per_sm}});
  return out;
}

std::vector<std::string> findings_of(const Sweep& sweep) {
  const Tally total = sweep.total();
  if (!sweep.smallest_failing) {
    return {fmt::format("no failure in {} trials; the rate over these launches is below {}", total.trials,
                        rate_text(upper_bound(total)))};
  }
  std::vector<std::string> findings;
  for (const Dependence& need : sweep.needs) findings.push_back(need.text);
  if (findings.empty())
    findings.push_back(
        fmt::format("{} of {} trials failed, and no launch shape is safe", total.failures, total.trials));
  for (const auto& [launch, slowdown] : sweep.one_block_costs) {
    findings.push_back(
        fmt::format("forcing one block per SM instead of {} makes {} x {} threads take {:.2f} times as long",
                    launch.blocks_per_sm, launch.grid, launch.block, slowdown));
  }
  if (const auto& bare = sweep.without_poison) {
    findings.push_back(fmt::format("{} without poison in shared memory: {} of {} trials failed",
                                   bare->failures == 0 ? "hidden" : "shows also", bare->failures, bare->trials));
  }
  findings.push_back("smallest failing launch: " + launch_text(record_of(sweep.smallest_failing->job)));
  return findings;
}

std::string title_of(const SweepReport& report) {
  return fmt::format("{} on {}", report.subject.text(), report.heading.card_text());
}

}  // namespace

Json sweep_json(const SweepReport& report) {
  const Sweep& sweep = report.sweep;
  Json out = report.heading;
  out.update(sweep.total());
  out["subject"] = report.subject.text();
  out["cells"] = out["needs"] = out["one_block_costs"] = Json::array();
  for (const Cell& cell : sweep.cells) out["cells"].push_back(cell_json(cell));
  for (const Dependence& need : sweep.needs) out["needs"].push_back(need.code);
  out["smallest_failing"] = sweep.smallest_failing ? cell_json(*sweep.smallest_failing) : Json();
  out["without_poison"] = sweep.without_poison;
  for (const auto& [launch, slowdown] : sweep.one_block_costs) {
    out["one_block_costs"].push_back({{"grid", launch.grid},
                                      {"block", launch.block},
                                      {"blocks_per_sm", launch.blocks_per_sm},
                                      {"slowdown", slowdown}});
  }
  out["one_block_slowdown"] = sweep.one_block_costs.empty() ? Json() : Json(sweep.one_block_costs.back().slowdown);
  out["findings"] = findings_of(sweep);
  return out;
}

std::string sweep_text(const SweepReport& report) {
  Rows rows{{"Variant", "Threads", "Grid", "Per SM", "Failures", "Trials", "Rate (95% interval)"}};
  for (const auto& [job, tally] : report.sweep.cells) {
    rows.push_back({job.variant().name, std::to_string(job.launch.block), std::to_string(job.launch.grid),
                    std::to_string(job.launch.blocks_per_sm), std::to_string(tally.failures),
                    std::to_string(tally.trials), interval_text(tally)});
  }
  std::string text = table_text(rows) + "\n" + wrapped(title_of(report) + ":");
  for (const std::string& finding : findings_of(report.sweep)) text += wrapped(finding, "  - ");
  return text;
}

std::string sweep_page(const SweepReport& report) {
  using Row = std::pair<uint32_t, uint32_t>;  // grid and blocks per SM
  std::vector<std::string> variants;
  std::set<uint32_t> blocks;
  std::map<std::string, std::map<Row, std::map<uint32_t, Tally>>> tallies;
  for (const auto& [job, tally] : report.sweep.cells) {
    const std::string variant = job.variant().name;
    if (!tallies.contains(variant)) variants.push_back(variant);
    blocks.insert(job.launch.block);
    tallies[variant][{job.launch.grid, job.launch.blocks_per_sm}][job.launch.block] = tally;
  }
  // A known bug's failures say nothing against the card.
  const Hue hue = report.subject.is_check() ? Hue::fault : Hue::calm;
  Html headings;
  for (const uint32_t block : blocks) headings += fill("heading", {{"text", std::to_string(block)}});
  Html rows;
  for (const std::string& variant : variants) {
    for (auto& [row, by_block] : tallies[variant]) {
      Html cells =
          fill_each("row_heading", std::vector{variant, std::to_string(row.first), std::to_string(row.second)});
      for (const uint32_t block : blocks) cells += heat_cell(by_block[block], hue);
      rows += fill("row", {{"cells", cells}});
    }
  }
  return html_document("gpusoak sweep: " + title_of(report),
                       fill("sweep", {{"banner", fill("banner", {{"verdict", ""}, {"text", title_of(report)}})},
                                      {"findings", html_list(findings_of(report.sweep))},
                                      {"blocks", headings},
                                      {"rows", rows}}));
}

}  // namespace gpusoak
