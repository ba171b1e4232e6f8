#include "daemon/report/sweep_report.h"

#include <fmt/core.h>

#include <set>

#include "daemon/report/markup.h"
#include "daemon/report/report.h"
#include "daemon/support/text.h"

namespace gpusoak {
namespace {

Json cell_json(const Cell& cell) {
  const auto [lower, upper] = interval(cell.tally);
  const TrialRecord trial = record_of(cell.job);
  return {{"variant", trial.variant},    {"grid", trial.launch.grid},
          {"block", trial.launch.block}, {"blocks_per_sm", trial.launch.blocks_per_sm},
          {"trials", cell.tally.trials}, {"failures", cell.tally.failures},
          {"lower_bound", lower},        {"upper_bound", upper}};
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

std::string title_of(const Json& sweep) {
  return fmt::format("{} on {}{}", sweep.at("subject").get<std::string>(),
                     sweep.at("card").at("model").get<std::string>(), mode_tag(sweep));
}

}  // namespace

Json sweep_json(const Sweep& sweep) {
  Json out = sweep.total();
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

std::string sweep_text(const Json& sweep) {
  Rows rows{{"Variant", "Threads", "Grid", "Per SM", "Failures", "Trials", "Rate (95% interval)"}};
  for (const Json& cell : sweep.at("cells")) {
    rows.push_back({cell.at("variant"), cell.at("block").dump(), cell.at("grid").dump(),
                    cell.at("blocks_per_sm").dump(), cell.at("failures").dump(), cell.at("trials").dump(),
                    rate_text(cell.at("lower_bound")) + " to " + rate_text(cell.at("upper_bound"))});
  }
  std::string text = table_text(rows) + "\n" + wrapped(title_of(sweep) + ":");
  for (const std::string& finding : texts(sweep.at("findings"))) text += wrapped(finding, "  - ");
  return text;
}

std::string sweep_page(const Json& sweep) {
  using Row = std::pair<uint32_t, uint32_t>;  // grid and blocks per SM
  std::vector<std::string> variants;
  std::set<uint32_t> blocks;
  std::map<std::string, std::map<Row, std::map<uint32_t, Tally>>> tallies;
  for (const Json& cell : sweep.at("cells")) {
    if (!tallies.contains(cell.at("variant"))) variants.push_back(cell.at("variant"));
    blocks.insert(cell.at("block").get<uint32_t>());
    tallies[cell.at("variant")][{cell.at("grid"), cell.at("blocks_per_sm")}][cell.at("block")] = cell.get<Tally>();
  }
  // A known bug's failures say nothing against the card.
  const Hue hue = sweep.at("subject").get<std::string>().find(':') == std::string::npos ? Hue::fault : Hue::calm;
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
  return html_document("gpusoak sweep: " + title_of(sweep),
                       fill("sweep", {{"banner", fill("banner", {{"verdict", ""}, {"text", title_of(sweep)}})},
                                      {"findings", html_list(texts(sweep.at("findings")))},
                                      {"blocks", headings},
                                      {"rows", rows}}));
}

}  // namespace gpusoak
