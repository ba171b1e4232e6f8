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

Tone fleet_tone(const Fleet& fleet) {
  return std::max(tone_of(fleet.verdict), fleet.warnings.empty() ? Tone::good : Tone::doubtful);
}

std::string dates_line(const Fleet& fleet) {
  std::string made = fmt::format("This summary was made at {}.", fleet.made.text());
  if (!fleet.oldest || !fleet.newest) return made;
  if (fleet.oldest == fleet.newest) return fmt::format("The runs ended at {}. {}", fleet.newest->text(), made);
  return fmt::format("The runs ended between {} and {}. {}", fleet.oldest->text(), fleet.newest->text(), made);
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

Rows finding_rows(const Fleet& fleet) {
  Rows rows{{"Node", "Verdict", "Affected", "Why"}};
  for (const Outlier& node : fleet.outliers) {
    for (const auto& [gpus, verdict, code, text] : node.findings)
      rows.push_back({node.host, verdict_cell(verdict), gpus.empty() ? "-" : "GPU " + indices_text(gpus),
                      fmt::format("{}: {}", code, text)});
  }
  return rows;
}

Rows serial_rows(const Fleet& fleet) {
  Rows rows{{"Node", "Failed", "Serial", "Incident", "UUID"}};
  for (const Outlier& node : fleet.outliers) {
    for (const FailedCard& card : node.failures)
      rows.push_back({node.host, fmt::format("GPU {}", card.gpu), card.serial, card.incident, card.uuid});
    for (const FailedCard& card : node.link_ends)
      rows.push_back({node.host, fmt::format("a link of GPU {}", card.gpu), card.serial, card.incident, card.uuid});
  }
  return rows;
}

/// Nodes that have the same one share a row.
Rows warning_rows(const Fleet& fleet) {
  constexpr size_t kNamed = 16;
  std::map<std::string, std::vector<std::string>> hosts;  // by text
  for (const auto& [host, text] : fleet.warnings) hosts[text].push_back(host);
  Rows rows{{"Node", "Warning"}};
  for (const auto& [host, text] : fleet.warnings) {
    const std::vector<std::string>& all = hosts.at(text);
    if (all.size() == 1) rows.push_back({host, text});
    if (all.size() == 1 || host != all.front()) continue;
    rows.push_back({fmt::format("{} nodes", all.size()),
                    fmt::format("{} ({}{})", text, join(std::span(all).first(std::min(kNamed, all.size()))),
                                all.size() > kNamed ? " and others" : "")});
  }
  return rows;
}

struct TitledTable {
  const char* title;
  Rows rows;
};

/// Those that have more than their heading.
std::vector<TitledTable> fleet_tables(const Fleet& fleet) {
  std::vector<TitledTable> tables{{"Nodes that didn't pass", finding_rows(fleet)},
                                  {"Serial numbers for the vendor", serial_rows(fleet)},
                                  {"History, the likeliest culprit first", history_rows(fleet)},
                                  {"Warnings", warning_rows(fleet)}};
  std::erase_if(tables, [](const TitledTable& table) { return table.rows.size() == 1; });
  return tables;
}

TableCell share_cell(const NodeSpeeds& node, const std::string& check, const std::string& lead) {
  const auto found = node.kernels.find(check);
  if (found == node.kernels.end()) return "";
  const auto [gpu, share] = found->second;
  if (share >= kSlowShare) return fmt::format("{}{:.0f}%", lead, 100 * share);
  const char* const place = link_check_named(check) ? "from" : "on";
  return {fmt::format("{}{:.0f}% {} GPU {}", lead, 100 * share, place, gpu), Tone::doubtful};
}

Html speed_table(std::span<const NodeSpeeds> nodes) {
  constexpr const char* kChecks[] = {"fp32", "gemm_bf16", "memory", "pcie", "peer_copy"};
  Rows rows{{"Node", "Slowest check"}};
  rows.front().insert(rows.front().end(), std::begin(kChecks), std::end(kChecks));
  for (const NodeSpeeds& node : nodes) {
    TableRow row{node.host, share_cell(node, node.slowest, node.slowest + ", ")};
    for (const char* const check : kChecks) row.push_back(share_cell(node, check, ""));
    rows.push_back(row);
  }
  return html_table(rows, "cards speeds");
}

Html speeds_of(std::span<const NodeSpeeds> nodes) {
  constexpr size_t kShown = 16;
  if (nodes.empty()) return {};
  const size_t shown = std::min(kShown, nodes.size());
  const Html others = fill("folded", {{"id", "other-speeds"},
                                      {"title", fmt::format("The other {} nodes", nodes.size() - shown)},
                                      {"body", speed_table(nodes.subspan(shown))}});
  return fill("fleet_speeds",
              {{"table", speed_table(nodes.first(shown))}, {"others", nodes.size() > shown ? others : Html()}});
}

}  // namespace

std::string fleet_text(const Fleet& fleet, Ink ink) {
  std::string text = painted(wrapped(fleet_headline(fleet)), fleet_tone(fleet), ink);
  for (const std::string& line : fleet_lines(fleet)) text += wrapped(line);
  for (const auto& [title, rows] : fleet_tables(fleet)) text += fmt::format("\n{}:\n{}", title, table_text(rows, ink));
  return fleet.next_steps.empty() ? text
                                  : text + "\n" + steps_text(fleet.next_steps, steps_heading(Occasion::saved), "");
}

std::string fleet_page(const Fleet& fleet) {
  Html tables;
  for (const auto& [title, rows] : fleet_tables(fleet))
    tables += fill("section", {{"title", title}, {"body", html_table(rows, "cards")}});
  const Html body = fill(
      "fleet", {{"banner", fill("banner", {{"verdict", class_of(fleet_tone(fleet))}, {"text", fleet_headline(fleet)}})},
                {"dates", dates_line(fleet)},
                {"notes", fill_each("note", fleet_lines(fleet))},
                {"tables", tables},
                {"steps", html_steps("steps", steps_heading(Occasion::saved), fleet.next_steps)},
                {"speeds", speeds_of(fleet.speeds)}});
  return html_document(fleet_headline(fleet), body);
}

}  // namespace gpusoak
