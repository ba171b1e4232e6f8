// What `summarize` prints.
#include <fmt/core.h>

#include "daemon/report/fleet.h"
#include "daemon/report/headline.h"
#include "daemon/report/markup.h"
#include "daemon/report/overview.h"

namespace gpusoak {
namespace {

std::string fleet_headline(const Fleet& fleet) {
  return fmt::format("{}: {} of {} nodes passed, {} failed, {} inconclusive", verdict_word(fleet.verdict, fleet),
                     fleet.counts.pass, fleet.nodes, fleet.counts.fail, fleet.counts.inconclusive);
}

std::vector<std::string> fleet_lines(const Fleet& fleet) {
  std::vector lines{fmt::format("GPUs in these reports: {}", fleet.gpus)};
  if (!fleet.least_tried) return lines;
  const auto& [host, gpu, seconds] = *fleet.least_tried;
  lines.push_back(
      seconds == 0
          ? fmt::format("GPU {} of {} passed with no exposure on record.", gpu, host)
          : fmt::format("The least tried GPU that passed is GPU {} of {}, which was tried as hard as {} of training.",
                        gpu, host, training_text(seconds)));
  return lines;
}

TableCell verdict_cell(Verdict verdict) { return {name_of(verdict), tone_of(verdict)}; }

/// The nodes whose reports have a history, unless that is clean.
Rows history_rows(const Fleet& fleet) {
  Rows rows{{"Rank", "Node", "Verdict", "Faults", "Warnings", "In the time that was asked about"}};
  size_t rank = 0;
  for (const RankedNode& node : fleet.ranking) {
    ++rank;
    const std::optional<NodeReport::Past>& past = node.history.or_default();
    if (!node.history || (past && past->faults + past->warnings == 0)) continue;
    rows.push_back({std::to_string(rank), node.host, verdict_cell(node.verdict),
                    past ? std::to_string(past->faults) : "-", past ? std::to_string(past->warnings) : "-",
                    past ? past->worst : "It has no history of that time."});
  }
  return rows;
}

/// Those that have more than their heading.
std::vector<Rows> fleet_tables(const Fleet& fleet) {
  Rows nodes{{"Node", "Verdict", "Affected", "Why"}};
  Rows failures{{"Node", "Failed", "Serial", "Incident", "UUID"}};
  Rows warnings{{"Node", "Warning"}};
  for (const Outlier& node : fleet.outliers) {
    nodes.push_back({node.host, verdict_cell(node.verdict),
                     node.gpus.empty() ? "-" : "GPU " + join_numbers(node.gpus, ","),
                     node.reason_code.name + ": " + node.reason});
    for (const FailedCard& card : node.failures)
      failures.push_back({node.host, fmt::format("GPU {}", card.gpu), card.serial, card.incident, card.uuid});
  }
  for (const auto& [host, text] : fleet.warnings) warnings.push_back({host, text});
  std::vector<Rows> tables{nodes, failures, history_rows(fleet), warnings};
  std::erase_if(tables, [](const Rows& rows) { return rows.size() == 1; });
  return tables;
}

}  // namespace

std::string fleet_text(const Fleet& fleet, Ink ink) {
  std::string text = painted(wrapped(fleet_headline(fleet)), tone_of(fleet.verdict), ink);
  for (const std::string& line : fleet_lines(fleet)) text += wrapped(line);
  for (const Rows& rows : fleet_tables(fleet)) text += fmt::format("\n{}", table_text(rows, ink));
  return text;
}

std::string fleet_page(const Fleet& fleet) {
  Html body = fill("banner", {{"verdict", name_of(fleet.verdict)}, {"text", fleet_headline(fleet)}});
  body += fill_each("note", fleet_lines(fleet));
  for (const Rows& rows : fleet_tables(fleet)) body += html_table(rows, "cards");
  return html_document(fleet_headline(fleet), body);
}

}  // namespace gpusoak
