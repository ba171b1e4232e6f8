#include "daemon/report/capsule_report.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/report/markup.h"
#include "daemon/report/report.h"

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
};

const DisturbanceWords& words_for(Disturbance disturbance) { return kWords[static_cast<size_t>(disturbance)]; }

std::string difference_text(const BufferDifference& difference) {
  std::string place = fmt::format("In {}, {} words differ, from byte {} to byte {}.", difference.buffer,
                                  difference.wrong_words, difference.first_byte, difference.last_byte);
  if (difference.actual.empty()) return place;
  return fmt::format("{} Byte {} has {} instead of {}.", place, difference.example_byte, difference.actual,
                     difference.expected);
}

std::string instructions_text(const CapsuleSweep& sweep, const std::map<uint32_t, std::string>& source_lines) {
  constexpr size_t kNamed = 8;
  std::vector<std::string> places;
  for (const uint32_t offset : sweep.instructions) {
    const std::string place = source_lines.contains(offset) ? source_lines.at(offset) : fmt::format("{:#x}", offset);
    if (std::ranges::count(places, place) == 0) places.push_back(place);
  }
  const std::string more = places.size() > kNamed ? fmt::format(" and {} more", places.size() - kNamed) : "";
  places.resize(std::min(places.size(), kNamed));
  return fmt::format("{} the code at {}{}.{}",
                     sweep.is_narrowed ? "It is enough to delay" : "It is enough to patch, even with no delay,",
                     join(places), more,
                     source_lines.empty() ? " For source lines, compile with -lineinfo and have CUPTI installed." : "");
}

/// What the failures depend on: codes, and a sentence for each.
std::vector<Dependence> dependences_of(const CapsuleSweep& sweep) {
  std::vector<Dependence> needs;
  const auto is_calm = [](const CapsuleRow& row) { return row.disturbance == Disturbance::none; };
  const auto first_wrong = std::ranges::find_if(sweep.rows, [&](const CapsuleRow& row) { return sweep.is_wrong(row); });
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
    if (!is_calm(row) && sweep.is_wrong(row))
      needs.push_back({name_of(row.disturbance), words_for(row.disturbance).finding});
  }
  return needs;
}

std::vector<std::string> findings_of(const CapsuleSweep& sweep, const std::map<uint32_t, std::string>& source_lines) {
  std::vector<std::string> findings;
  const CapsuleOutcome outcome = outcome_of(sweep);
  if (!sweep.crash.empty()) findings.push_back("It crashed, which ends its sweep: " + sweep.crash);
  if (sweep.replaces_recording && outcome != CapsuleOutcome::rounding)
    findings.emplace_back("Most plain trials agree on another result than the program got, so that is the reference.");
  if (outcome == CapsuleOutcome::same) findings.emplace_back("Every trial gave the same bits.");
  if (outcome == CapsuleOutcome::rounding)
    findings.emplace_back(
        "It adds with atomics in no fixed order. Its results differ only by rounding, which is no race.");
  for (const Dependence& need : dependences_of(sweep)) findings.push_back(need.text);
  if (!sweep.instructions.empty()) findings.push_back(instructions_text(sweep, source_lines));
  const auto wrong = std::ranges::find_if(sweep.rows, [&](const CapsuleRow& row) { return sweep.is_wrong(row); });
  if (wrong != sweep.rows.end()) {
    for (const BufferDifference& difference : wrong->differences) findings.push_back(difference_text(difference));
    if (wrong->only_rounding && !sweep.has_atomics)
      findings.emplace_back("These differences are as small as rounding. If it adds with atomics, they are no race.");
  }
  if (!sweep.without_delays.empty()) findings.push_back("No delays were tried: " + sweep.without_delays);
  return findings;
}

Json row_json(const CapsuleRow& row) {
  const auto [lower, upper] = interval(row.tally);
  Json out = {{"disturbance", row.disturbance}, {"blocks_per_sm", row.blocks_per_sm},
              {"results", row.results},         {"lower_bound", lower},
              {"upper_bound", upper},           {"only_rounding", row.only_rounding},
              {"differences", Json::array()}};
  out.update(row.tally);
  for (const BufferDifference& difference : row.differences) {
    out["differences"].push_back({{"buffer", difference.buffer},
                                  {"wrong_words", difference.wrong_words},
                                  {"first_byte", difference.first_byte},
                                  {"last_byte", difference.last_byte}});
  }
  return out;
}

Rows table_of(const Json& capsule) {
  Rows rows{{"Disturbance", "Per SM", "Differ", "Trials", "Rate (95% interval)"}};
  for (const Json& row : capsule.at("rows")) {
    rows.push_back({words_for(row.at("disturbance")).row, row.at("blocks_per_sm").dump(), row.at("failures").dump(),
                    row.at("trials").dump(),
                    rate_text(row.at("lower_bound")) + " to " + rate_text(row.at("upper_bound"))});
  }
  return rows;
}

std::string heading_of(const Json& capsule) {
  return fmt::format("{} ({})", capsule.at("title").get<std::string>(), capsule.at("launch").get<std::string>());
}

}  // namespace

CapsuleOutcome outcome_of(const CapsuleSweep& sweep) {
  if (std::ranges::any_of(sweep.rows, [&](const CapsuleRow& row) { return sweep.is_wrong(row); }))
    return CapsuleOutcome::differs;
  if (!sweep.crash.empty()) return CapsuleOutcome::crashed;
  const bool varies = std::ranges::any_of(sweep.rows, [](const CapsuleRow& row) { return row.tally.failures > 0; });
  return varies ? CapsuleOutcome::rounding : CapsuleOutcome::same;
}

std::string disturbance_text(const CapsuleRow& row) {
  if (row.disturbance == Disturbance::none) return fmt::format("with {} blocks per SM", row.blocks_per_sm);
  return fmt::format("with {}", words_for(row.disturbance).row);
}

Json capsule_sweep_json(const CapsuleSweep& sweep, const std::map<uint32_t, std::string>& source_lines) {
  Json out = unswept_json(outcome_of(sweep), "");
  for (const CapsuleRow& row : sweep.rows) out["rows"].push_back(row_json(row));
  for (const Dependence& need : dependences_of(sweep)) out["needs"].push_back(need.code);
  for (const uint32_t offset : sweep.instructions) {
    out["instructions"].push_back(
        {{"offset", offset}, {"source", source_lines.contains(offset) ? Json(source_lines.at(offset)) : Json()}});
  }
  out["replaces_recording"] = sweep.replaces_recording;
  out["has_atomics"] = sweep.has_atomics;
  out["findings"] = findings_of(sweep, source_lines);
  return out;
}

Json unswept_json(CapsuleOutcome outcome, const std::string& why) {
  return {{"outcome", outcome},     {"rows", Json::array()},         {"needs", Json::array()},
          {"has_atomics", nullptr}, {"instructions", Json::array()}, {"replaces_recording", false},
          {"findings", {why}}};
}

std::string capsule_sweep_text(const Json& capsule) {
  std::string text = wrapped(heading_of(capsule));
  if (!capsule.at("rows").empty()) text += "\n" + table_text(table_of(capsule)) + "\n";
  for (const std::string& finding : texts(capsule.at("findings"))) text += wrapped(finding, "  - ");
  return text + "\n";
}

std::string capsule_sweeps_summary(const Json& document) {
  constexpr const char* kCounted[] = {"always gave the same bits", "differed only by rounding", "differed",
                                      "crashed or hung", "could not be run"};
  std::vector<std::string> counts;
  for (const CapsuleOutcome outcome : every<CapsuleOutcome>()) {
    const auto count = std::ranges::count_if(
        document.at("capsules"), [&](const Json& capsule) { return capsule.at("outcome") == name_of(outcome); });
    if (count > 0) counts.push_back(fmt::format("{} {}", count, kCounted[static_cast<size_t>(outcome)]));
  }
  return fmt::format("Kernels on {}{}: {}", document.at("card").at("model").get<std::string>(), mode_tag(document),
                     join(counts));
}

std::string capsule_sweeps_page(const Json& document) {
  const std::string summary = capsule_sweeps_summary(document);
  Html body = fill("banner", {{"verdict", ""}, {"text", summary}});
  for (const Json& capsule : document.at("capsules")) {
    body += fill("capsule", {{"title", heading_of(capsule)},
                             {"findings", html_list(texts(capsule.at("findings")))},
                             {"table", capsule.at("rows").empty() ? Html() : html_table(table_of(capsule))}});
  }
  return html_document("gpusoak sweep: " + summary, body);
}

}  // namespace gpusoak
