#include "daemon/report/page_evidence.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/report/findings.h"
#include "daemon/report/headline.h"
#include "daemon/report/overview.h"
#include "daemon/report/page_timeline.h"

namespace gpusoak {
namespace {

Html open_if(bool open) { return {open ? " open" : ""}; }

Html sm_map(const GpuReport& gpu) {
  const std::set<uint32_t>& suspects = gpu.suspect_sms;
  std::set<uint32_t> in_incidents = suspects;
  for (const Incident& incident : gpu.incidents) {
    if (!incident.cleared) in_incidents.insert(incident.sms.begin(), incident.sms.end());
  }
  std::set<uint32_t> ids = gpu.sm_ids.or_default();
  ids.insert(in_incidents.begin(), in_incidents.end());
  Html cells;
  bool any_wrong = false;
  for (const uint32_t sm : ids) {
    const uint64_t tiles = value_or_zero(gpu.wrong_tiles_by_sm, sm);
    const bool is_wrong = tiles > 0 || in_incidents.contains(sm);
    any_wrong |= is_wrong && !suspects.contains(sm);
    cells += fill("sm", {{"class", suspects.contains(sm) ? "suspect"
                                   : is_wrong            ? "wrong"
                                                         : "clean"},
                         {"sm", std::to_string(sm)},
                         {"title", fmt::format("{} wrong results", tiles)}});
  }
  for (size_t seen = ids.size(); seen < gpu.sms; ++seen)
    cells += fill("sm", {{"class", "unseen"}, {"sm", "?"}, {"title", "no check has reached it yet"}});
  if (cells.markup.empty()) return {};
  std::string legend = suspects.empty()
                           ? "No SM is blamed."
                           : fmt::format("The solid frame marks what is blamed: SM {}.", join_numbers(suspects));
  if (any_wrong) legend += " A dashed frame marks an SM that gave a wrong result.";
  return fill("sms", {{"cells", cells}, {"legend", legend}});
}

/// The least tried pipe first.
Html exposure_by_pipe(const GpuReport& gpu) {
  constexpr size_t kNamed = 3;
  std::vector<InstructionReport> instructions = gpu.instructions;
  std::ranges::stable_sort(instructions, {}, &InstructionReport::exposure_seconds);
  Rows rows{{"Pipe", "Exposure", "Least tried instructions"}};
  std::map<std::string, size_t> counts;
  for (const InstructionReport& instruction : instructions) {
    const size_t place = counts[instruction.pipe]++;
    if (place == 0) {
      rows.push_back({instruction.pipe, training_text(instruction.exposure_seconds), instruction.name});
    } else if (place < kNamed) {
      const auto is_its_pipe = [&](const TableRow& row) { return row.front().text == instruction.pipe; };
      std::ranges::find_if(rows, is_its_pipe)->back().text += ", " + instruction.name;
    }
  }
  return instructions.empty() ? Html() : fill("exposure", {{"table", html_table(rows, "pipes")}});
}

struct Chart {
  std::optional<double> Trace::Point::*reading;
  Reading limit;
  const char* title;
  const char* style;
};

constexpr Chart kTemperature{&Trace::Point::temperature, Reading::slowdown_temperature_celsius,
                             "Temperature in C (dashed: the card slows down)", "temperature"};
constexpr Chart kPower{&Trace::Point::power, Reading::power_limit_watts, "Power in W (dashed: its limit)", "power"};

Html chart_of(const GpuReport& gpu, const Chart& chart) {
  // The area within the fragment's viewBox.
  constexpr double kLeft = 34;
  constexpr double kWidth = 354;
  constexpr double kTop = 8;
  constexpr double kHeight = 110;
  const double limit = gpu.telemetry.get(chart.limit).value_or(0);
  std::vector<std::pair<double, double>> points;
  double highest = std::max(limit, 1.0);
  for (const Trace::Point& point : gpu.trace.or_default()) {
    const std::optional<double>& value = point.*chart.reading;
    if (!value) continue;
    points.emplace_back(point.seconds, *value);
    highest = std::max(highest, points.back().second);
  }
  if (points.size() < 2) return fill("no_chart", {{"title", chart.title}});

  const double end = points.back().first;
  const auto x = [&](double seconds) { return fmt::format("{:.1f}", kLeft + kWidth * seconds / end); };
  const auto y = [&](double value) { return fmt::format("{:.1f}", kTop + kHeight * (1 - value / highest)); };
  // Power overshoots its limit a little, and the peak's figure beside the dashed line would be read as the limit.
  const double top_mark = limit > 0 ? limit : highest;
  Html marks;
  for (const double share : {0.0, 0.5, 1.0}) {
    marks += fill("chart_mark", {{"y", y(share * top_mark)},
                                 {"value", fmt::format("{:.0f}", share * top_mark)},
                                 {"x", x(share * end)},
                                 {"time", duration_text(share * end)}});
  }
  std::string line;
  for (const auto& [seconds, value] : points) line += fmt::format("{},{} ", x(seconds), y(value));
  return fill("chart", {{"title", chart.title},
                        {"class", chart.style},
                        {"marks", marks},
                        {"points", line},
                        {"limit", limit > 0 ? fill("chart_limit", {{"y", y(limit)}}) : Html()}});
}

Html shape_table(std::span<const ShapeRow> rows, Hue hue, const char* axis,
                 IfAny<ByNumber<Tally>> SubjectReport::*tallies, std::span<const uint32_t> sizes) {
  Html headings;
  for (const uint32_t size : sizes) headings += fill("heading", {{"text", std::to_string(size)}});
  Html body;
  for (const auto& [name, subjects] : rows) {
    Html cells = fill("row_heading", {{"text", name}});
    for (const uint32_t size : sizes) {
      Tally tally;
      for (const SubjectReport* const subject : subjects)
        tally += value_or_zero((subject->*tallies).or_default(), size);
      cells += heat_cell(tally, hue);
    }
    body += fill("row", {{"cells", cells}});
  }
  return fill("shape_table", {{"axis", axis}, {"sizes", headings}, {"rows", body}});
}

/// A check that failed before this run still has a row of its own.
Html check_shapes(const GpuReport& gpu) {
  std::vector<ShapeRow> rows;
  std::vector<const SubjectReport*> clean;
  bool has_trials = false;
  for (const CheckReport& check : gpu.kernels) {
    has_trials |= !check.by_blocks_per_sm.or_default().empty();
    if (check.failures > 0) {
      rows.push_back({check.kernel, {&check}});
    } else {
      clean.push_back(&check);
    }
  }
  if (!has_trials) return {};
  if (!clean.empty())
    rows.push_back({fmt::format("{} checks ({})", rows.empty() ? "All" : "The other", clean.size()), clean});
  return fill("shapes", {{"tables", shape_tables(rows, Hue::fault)}});
}

Rows check_rows(const GpuReport& gpu) {
  Rows rows{{"Check", "Trials", "Failures", "Failure rate (95% upper bound)", "Fresh operations",
             "Rarest defect on one SM that would show", "Speed"}};
  for (const CheckReport& check : gpu.kernels) {
    const std::optional<Speed> speed = check.speed();
    rows.push_back({check.kernel, std::to_string(check.trials), std::to_string(check.failures),
                    check.failure_ratio_upper_bound ? rate_text(*check.failure_ratio_upper_bound) : "not run",
                    count_text(check.fresh_operations),
                    check.rarest_defect_seen ? rate_text(*check.rarest_defect_seen) : "", speed ? speed->text() : ""});
  }
  return rows;
}

Html incident_details(const Incident& incident, bool open) {
  std::vector<std::string> facts;
  if (!incident.form.empty())
    facts.push_back(fmt::format("The trial had form {} and seed {}.", incident.form, incident.seed));
  if (!incident.versions.library.empty()) facts.push_back("It ran through " + incident.versions.library + ".");
  if (!incident.sms.empty()) facts.push_back("The wrong results came from SM " + join_numbers(incident.sms) + ".");
  if (const auto lane = lane_text(incident))
    facts.push_back(fmt::format("{} was wrong on {}.", incident.instruction, *lane));
  if (incident.diagnosis) facts.push_back("The failure " + incident.diagnosis->text + ".");
  if (const auto& others = incident.second_opinions; others && others->answered > 0)
    facts.push_back(fmt::format("Other GPUs that ran the same trial: {}. With the same wrong bits: {}.",
                                others->answered, others->same_wrong_bits));
  const auto temperature = incident.telemetry.get(Reading::temperature_celsius);
  const auto power = incident.telemetry.get(Reading::power_watts);
  if (temperature && power)
    facts.push_back(fmt::format("The card was at {:.0f} C and {:.0f} W.", *temperature, *power));
  Rows words;
  if (incident.mismatch && !incident.mismatch->wrong_words.empty()) {
    words = {{"Word", "Expected", "Actual", "XOR"}};
    for (const WrongWord& word : incident.mismatch->wrong_words)
      words.push_back({std::to_string(word.offset), word.expected, word.actual, word.xor_mask});
    facts.push_back(fmt::format("Wrong words in the first wrong result: {}.", incident.mismatch->wrong_word_count));
  }
  return fill("incident", {{"id", incident.id},
                           {"open", open_if(open)},
                           {"time", incident.time},
                           {"text", incident.text},
                           {"facts", html_list(facts)},
                           {"words", html_table(words, "shapes")}});
}

Html incident_list(const GpuReport& gpu) {
  constexpr size_t kShown = 3;
  Html shown;
  Html later;
  Html cleared;
  size_t count = 0;
  for (const Incident& incident : gpu.incidents) {
    if (!incident.cleared) ++count;
    Html& list = incident.cleared ? cleared : count <= kShown ? shown : later;
    list += incident_details(incident, !incident.cleared && count == 1);
  }
  const auto folded = [&](const std::string& id, const char* title, const Html& incidents) {
    if (incidents.markup.empty()) return Html();
    return fill("folded", {{"id", id + gpu.uuid}, {"title", title}, {"body", incidents}});
  };
  Html all;
  const std::string kept = count < gpu.incident_count
                               ? fmt::format("{} of {}: the first and the latest are kept", count, gpu.incident_count)
                               : std::to_string(count);
  if (count > 0) all = fill("incidents", {{"count", kept}, {"shown", shown}});
  all += folded("later-", "Later incidents", later);
  all += folded("cleared-", "Incidents from before the last clear, which no longer count", cleared);
  return all;
}

}  // namespace

Html shape_tables(std::span<const ShapeRow> rows, Hue hue) {
  constexpr uint32_t kBlockClasses[] = {32, 64, 128, 256, 512, 1024};
  Html tables = shape_table(rows, hue, "Blocks per SM, at least", &SubjectReport::by_blocks_per_sm, kOccupancyClasses);
  tables += shape_table(rows, hue, "Threads per block, at most", &SubjectReport::by_block_size, kBlockClasses);
  return tables;
}

Html evidence_on(const GpuReport& gpu, Moment now, bool open) {
  const std::vector<std::string>& untested = gpu.untested;
  return fill("evidence",
              {{"uuid", gpu.uuid},
               {"index", std::to_string(gpu.gpu)},
               {"class", class_of(tone_of(gpu))},
               {"outcome", outcome_of(gpu)},
               {"serial", gpu.serial},
               {"timeline", timeline_on(gpu, now)},
               {"exposure", exposure_by_pipe(gpu)},
               {"open", open_if(open)},
               {"identity", identity_line(gpu)},
               {"untested", untested.empty()
                                ? Html()
                                : fill("note", {{"text", "These checks have not covered it yet: " + join(untested)}})},
               {"sms", sm_map(gpu)},
               {"temperature", chart_of(gpu, kTemperature)},
               {"power", chart_of(gpu, kPower)},
               {"shapes", check_shapes(gpu)},
               {"incidents", incident_list(gpu)},
               {"count", std::to_string(gpu.kernels.size())},
               {"checks", html_table(check_rows(gpu), "cards")}});
}

}  // namespace gpusoak
