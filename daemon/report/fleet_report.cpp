// What `summarize` prints.
#include <fmt/core.h>

#include "daemon/report/fleet.h"
#include "daemon/report/markup.h"
#include "daemon/report/overview.h"
#include "daemon/report/report.h"

namespace gpusoak {
namespace {

std::string fleet_headline(const Json& summary) {
  const Json& counts = summary.at("counts");
  return fmt::format("{}: {} of {} nodes passed, {} failed, {} inconclusive", verdict_word(summary),
                     counts.at("pass").dump(), summary.at("nodes").dump(), counts.at("fail").dump(),
                     counts.at("inconclusive").dump());
}

std::string gpu_count_line(const Json& summary) {
  return fmt::format("GPUs in these reports: {}", summary.at("gpus").dump());
}

/// Empty if no GPU passed.
std::string least_tried_line(const Json& summary) {
  const Json& least = summary.at("least_tried");
  if (least.is_null()) return "";
  const std::string card = fmt::format("GPU {} of {}", least.at("gpu").dump(), least.at("host").get<std::string>());
  if (least.at("exposure_seconds") == 0) return fmt::format("{} passed with no exposure on record.", card);
  return fmt::format("The least tried GPU that passed is {}, which was tried as hard as {} of training.", card,
                     training_text(least.at("exposure_seconds")));
}

/// The nodes whose reports have a history, unless that is clean.
Rows history_rows(const Json& summary) {
  Rows rows{{"Rank", "Node", "Verdict", "Faults", "Warnings", "In the time that was asked about"}};
  size_t rank = 0;
  for (const Json& node : summary.at("ranking")) {
    std::vector<std::string> row{std::to_string(++rank),           node.at("host"), node.at("verdict"), "-", "-",
                                 "It has no history of that time."};
    if (!node.contains("history")) continue;
    if (const Json& past = node.at("history"); !past.is_null()) {
      if (past.at("faults") == 0 && past.at("warnings") == 0) continue;
      row = {row[0], row[1], row[2], past.at("faults").dump(), past.at("warnings").dump(), past.at("worst")};
    }
    rows.push_back(row);
  }
  return rows;
}

/// Those that have more than their heading.
std::vector<Rows> fleet_tables(const Json& summary) {
  Rows nodes{{"Node", "Verdict", "Affected", "Why"}};
  Rows failures{{"Node", "Failed", "Serial", "Incident", "UUID"}};
  Rows warnings{{"Node", "Warning"}};
  for (const Json& node : summary.at("outliers")) {
    const std::vector<std::string> indices = texts(node.at("gpus"));
    nodes.push_back({node.at("host"), node.at("verdict"), indices.empty() ? "-" : "GPU " + join(indices, ","),
                     node.at("reason_code").get<std::string>() + ": " + node.at("reason").get<std::string>()});
    for (const Json& card : node.at("failures"))
      failures.push_back(
          {node.at("host"), "GPU " + card.at("gpu").dump(), card.at("serial"), card.at("incident"), card.at("uuid")});
  }
  for (const Json& warning : summary.at("warnings")) warnings.push_back({warning.at("host"), warning.at("text")});
  std::vector<Rows> tables{nodes, failures, history_rows(summary), warnings};
  std::erase_if(tables, [](const Rows& rows) { return rows.size() == 1; });
  return tables;
}

}  // namespace

std::string fleet_text(const Json& summary) {
  std::string text = wrapped(fleet_headline(summary)) + wrapped(gpu_count_line(summary));
  if (const std::string line = least_tried_line(summary); !line.empty()) text += wrapped(line);
  for (const Rows& rows : fleet_tables(summary)) text += fmt::format("\n{}", table_text(rows));
  return text;
}

std::string fleet_page(const Json& summary) {
  Html body = fill("banner", {{"verdict", name_of(verdict_of(summary))}, {"text", fleet_headline(summary)}});
  body += fill("note", {{"text", gpu_count_line(summary)}});
  if (const std::string line = least_tried_line(summary); !line.empty()) body += fill("note", {{"text", line}});
  for (const Rows& rows : fleet_tables(summary)) body += html_table(rows, "cards");
  return html_document(fleet_headline(summary), body);
}

}  // namespace gpusoak
