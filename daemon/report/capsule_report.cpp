#include "daemon/report/capsule_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/report/markup.h"
#include "daemon/report/overview.h"

namespace gpusoak {
namespace {

struct DisturbanceWords {
  const char* row;
  const char* finding;
};

/// In the order of Disturbance.
constexpr DisturbanceWords kWords[] = {
    {"none", ""},
    {"memory stress", "Other blocks' memory traffic brings it out."},
    {"heat stress", "Busy blocks on the same SM bring it out."},
    {"other SMs", "It depends on where and when its blocks start."},
    {"poisoned shared memory", "It reads shared memory that it has not written."},
    {"poisoned new memory", "It reads device memory that the program allocated and never wrote."},
    {"random delays", "Random delays bring it out, which suggests a race."},
    {"one stream late", "It depends on which of its streams runs first."},
};

const DisturbanceWords& words_for(Disturbance disturbance) { return kWords[static_cast<size_t>(disturbance)]; }

std::string difference_text(const BufferDifference& difference) {
  std::string place = fmt::format("In {}, {} words differ, from byte {} to byte {}.", difference.buffer,
                                  difference.wrong_words, difference.first_byte, difference.last_byte);
  if (difference.actual.empty()) return place;
  return fmt::format("{} Byte {} has {} instead of {}.", place, difference.example_byte, difference.actual,
                     difference.expected);
}

const char* lead_of_instructions(const CapsuleSweep& sweep) {
  if (sweep.atomics == Atomics::racing_loads) return "These loads read other values from one trial to the next";
  if (sweep.atomics == Atomics::racing_stores) return "These stores need a barrier between them and the atomics";
  return sweep.is_narrowed ? "Delays at these places are enough to make it fail"
                           : "Slowing these places a little is enough to make it fail";
}

std::string instructions_text(const CapsuleSweep& sweep, const SourceLines& source_lines) {
  constexpr size_t kNamed = 8;
  std::vector<std::string> places;
  for (const uint32_t offset : sweep.instructions) {
    const std::string place = source_lines.contains(offset) ? source_lines.at(offset) : fmt::format("{:#x}", offset);
    if (std::ranges::count(places, place) == 0) places.push_back(place);
  }
  const std::string more = places.size() > kNamed ? fmt::format(" and {} more", places.size() - kNamed) : "";
  places.resize(std::min(places.size(), kNamed));
  return fmt::format("{}: {}{}.{}", lead_of_instructions(sweep), join(places), more,
                     source_lines.empty() ? " For source lines, compile with -lineinfo and have CUPTI installed." : "");
}

std::string node_text(const NodeName& node) { return fmt::format("node {} ({})", node.number, node.name); }

std::string finding_of(const CapsuleSweep& sweep, const CapsuleRow& row) {
  if (row.disturbance == Disturbance::stream_order && sweep.missing_wait) {
    return fmt::format(
        "Nothing makes {} wait for {}, which is on another stream, and the result differs if it goes first. Order "
        "them, "
        "as with cudaStreamWaitEvent.",
        node_text(sweep.missing_wait->later), node_text(sweep.missing_wait->earlier));
  }
  if (row.disturbance == Disturbance::unwritten_poison && row.first_node)
    return fmt::format("The result of {} depends on device memory that nothing has written.",
                       node_text(*row.first_node));
  return words_for(row.disturbance).finding;
}

/// What the failures depend on: codes, and a sentence for each.
std::vector<Dependence> dependences_of(const CapsuleSweep& sweep) {
  std::vector<Dependence> needs;
  const auto is_calm = [](const CapsuleRow& row) { return row.disturbance == Disturbance::none; };
  const auto first_wrong = std::ranges::find_if(sweep.rows, [&](const CapsuleRow& row) { return sweep.is_wrong(row); });
  if (sweep.atomics == Atomics::racing_stores)
    needs.push_back(
        {"racing_stores",
         "A plain store to shared memory sometimes overwrites what other warps' atomics have written. It has a race."});
  if (sweep.atomics == Atomics::racing_loads)
    needs.push_back(
        {"racing_loads", "It has atomics, but their order doesn't explain its differences. It has a race."});
  if (sweep.missing_wait) return {{name_of(Disturbance::stream_order), finding_of(sweep, sweep.rows.back())}};
  if (first_wrong == sweep.rows.end()) return needs;
  if (first_wrong == sweep.rows.begin())
    return {{"nothing", fmt::format("It needs no disturbance: {} plain trials gave {} different results.",
                                    first_wrong->tally.trials, first_wrong->results)}};
  if (is_calm(*first_wrong)) {
    needs.push_back(
        {"resident_blocks", fmt::format("By itself it differs with {} blocks per SM, and never with {}.",
                                        first_wrong->blocks_per_sm, std::prev(first_wrong)->blocks_per_sm)});
  }
  for (const CapsuleRow& row : sweep.rows) {
    if (!is_calm(row) && sweep.is_wrong(row)) needs.push_back({name_of(row.disturbance), finding_of(sweep, row)});
  }
  return needs;
}

std::vector<std::string> findings_of(const SweptCapsule& capsule) {
  const auto& [identity, outcome, sweep, source_lines, why_unswept] = capsule;
  if (why_unswept) return {*why_unswept};
  std::vector<std::string> findings;
  if (!sweep.crash.empty()) findings.push_back("It crashed, which ends its sweep: " + sweep.crash);
  if (sweep.replaces_recording && outcome != CapsuleOutcome::rounding && outcome != CapsuleOutcome::reordered)
    findings.emplace_back("Most plain trials agree on another result than the program got, so that is the reference.");
  if (outcome == CapsuleOutcome::same) findings.emplace_back("Every trial gave the same bits.");
  if (outcome == CapsuleOutcome::rounding)
    findings.emplace_back(
        "It adds with atomics in no fixed order. They are given the same values in each trial, so that is no race.");
  if (outcome == CapsuleOutcome::reordered)
    findings.emplace_back(
        "Its atomics hand out places in no fixed order. The values are always the same, so that is no race.");
  if (outcome == CapsuleOutcome::undecided)
    findings.emplace_back(
        sweep.atomics == Atomics::unknown
            ? "Its differences could come from the order of atomics. Without delays, gpusoak can't tell."
            : "It has atomics, and gpusoak can't tell whether their order explains its differences.");
  for (const Dependence& need : dependences_of(sweep)) findings.push_back(need.text);
  if (!sweep.instructions.empty()) findings.push_back(instructions_text(sweep, source_lines));
  if (outcome == CapsuleOutcome::differs || outcome == CapsuleOutcome::undecided) {
    const CapsuleRow& worst = *std::ranges::max_element(
        sweep.rows, {}, [&](const CapsuleRow& row) { return std::pair(capsule.sweep.is_wrong(row), row.likeness); });
    for (const BufferDifference& difference : worst.differences) findings.push_back(difference_text(difference));
    if (worst.first_node) findings.push_back(fmt::format("The first to differ is {}.", node_text(*worst.first_node)));
  }
  if (sweep.untried_orders > 0)
    findings.push_back(fmt::format("There was no time for {} more orders of its streams.", sweep.untried_orders));
  if (!sweep.without_delays.empty()) findings.push_back("No delays were tried: " + sweep.without_delays);
  return findings;
}

Json row_json(const CapsuleRow& row) {
  Json out = rate_json(row.tally);
  out.update({{"disturbance", row.disturbance},
              {"blocks_per_sm", row.blocks_per_sm},
              {"results", row.results},
              {"only_rounding", row.likeness == Likeness::rounding},
              {"differences", Json::array()}});
  if (row.first_node) out["first_node"] = row.first_node->number;
  for (const BufferDifference& difference : row.differences) {
    out["differences"].push_back({{"buffer", difference.buffer},
                                  {"wrong_words", difference.wrong_words},
                                  {"first_byte", difference.first_byte},
                                  {"last_byte", difference.last_byte}});
  }
  return out;
}

Json capsule_json(const SweptCapsule& capsule) {
  const CapsuleSweep& sweep = capsule.sweep;
  Json out = capsule.identity;
  out["rows"] = out["needs"] = out["instructions"] = Json::array();
  for (const CapsuleRow& row : sweep.rows) out["rows"].push_back(row_json(row));
  for (const Dependence& need : dependences_of(sweep)) out["needs"].push_back(need.code);
  for (const uint32_t offset : sweep.instructions) {
    const auto line = capsule.source_lines.find(offset);
    out["instructions"].push_back(
        {{"offset", offset}, {"source", line == capsule.source_lines.end() ? Json() : Json(line->second)}});
  }
  if (const auto& wait = sweep.missing_wait)
    out["missing_wait"] = {{"node", wait->later.number}, {"for", wait->earlier.number}};
  out.update({{"outcome", capsule.outcome},
              {"replaces_recording", sweep.replaces_recording},
              {"has_atomics", sweep.atomics == Atomics::unknown ? Json() : Json(sweep.atomics != Atomics::none)},
              {"findings", findings_of(capsule)}});
  return out;
}

/// Empty without a sweep.
Rows table_of(const CapsuleSweep& sweep) {
  if (sweep.rows.empty()) return {};
  Rows rows{{"Disturbance", "Per SM", "Differ", "Trials", "Rate (95% interval)"}};
  for (const CapsuleRow& row : sweep.rows) {
    rows.push_back({words_for(row.disturbance).row, std::to_string(row.blocks_per_sm),
                    std::to_string(row.tally.failures), std::to_string(row.tally.trials), interval_text(row.tally)});
  }
  return rows;
}

std::string heading_of(const CapsuleIdentity& capsule) { return fmt::format("{} ({})", capsule.title, capsule.launch); }

}  // namespace

CapsuleOutcome outcome_of(const CapsuleSweep& sweep) {
  if (is_race(sweep.atomics) ||
      std::ranges::any_of(sweep.rows, [&](const CapsuleRow& row) { return sweep.is_wrong(row); }))
    return CapsuleOutcome::differs;
  if (!sweep.crash.empty()) return CapsuleOutcome::crashed;
  Likeness likeness = Likeness::same;
  for (const CapsuleRow& row : sweep.rows) likeness = std::max(likeness, row.likeness);
  if (likeness == Likeness::same) return CapsuleOutcome::same;
  if (sweep.atomics != Atomics::only_order) return CapsuleOutcome::undecided;
  return likeness == Likeness::moved ? CapsuleOutcome::reordered : CapsuleOutcome::rounding;
}

std::string disturbance_text(const CapsuleRow& row) {
  if (row.disturbance == Disturbance::none && row.first_node) return "with no disturbance";
  if (row.disturbance == Disturbance::none) return fmt::format("with {} blocks per SM", row.blocks_per_sm);
  return fmt::format("with {}", words_for(row.disturbance).row);
}

std::string capsule_sweep_text(const SweptCapsule& capsule) {
  std::string text = wrapped(heading_of(capsule.identity));
  if (!capsule.sweep.rows.empty()) text += "\n" + table_text(table_of(capsule.sweep)) + "\n";
  for (const std::string& finding : findings_of(capsule)) text += wrapped(finding, "  - ");
  return text + "\n";
}

Json capsule_sweeps_json(const CapsuleSweeps& sweeps) {
  Json out = sweeps.heading;
  for (const SweptCapsule& capsule : sweeps.capsules) out["capsules"].push_back(capsule_json(capsule));
  return out;
}

std::string capsule_sweeps_summary(const CapsuleSweeps& sweeps) {
  constexpr const char* kCounted[] = {"always gave the same bits",
                                      "differed only by rounding",
                                      "differed only in their order",
                                      "differed for a cause that is unclear",
                                      "differed",
                                      "crashed or hung",
                                      "could not be run"};
  std::vector<std::string> counts;
  for (const CapsuleOutcome outcome : every<CapsuleOutcome>()) {
    const auto count = std::ranges::count(sweeps.capsules, outcome, &SweptCapsule::outcome);
    if (count > 0) counts.push_back(fmt::format("{} {}", count, kCounted[static_cast<size_t>(outcome)]));
  }
  return fmt::format("Kernels on {}: {}", sweeps.heading.card_text(), join(counts));
}

std::string capsule_sweeps_page(const CapsuleSweeps& sweeps) {
  const std::string summary = capsule_sweeps_summary(sweeps);
  Html body = fill("banner", {{"verdict", ""}, {"text", summary}});
  for (const SweptCapsule& capsule : sweeps.capsules) {
    body += fill("capsule", {{"title", heading_of(capsule.identity)},
                             {"findings", html_list(findings_of(capsule))},
                             {"table", html_table(table_of(capsule.sweep))}});
  }
  return html_document("gpusoak sweep: " + summary, body);
}

}  // namespace gpusoak
