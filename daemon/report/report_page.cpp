// The report as one page, to attach to a ticket or to watch live.
#include <fmt/core.h>

#include "daemon/report/markup.h"
#include "daemon/report/report.h"
#include "daemon/support/text.h"

namespace gpusoak {
namespace {

std::string field(const Json& object, const char* key) { return escape(texts(Json::array({object.at(key)})).front()); }

std::string sm_map(const Json& gpu) {
  std::string cells;
  for (const Json& sm : gpu.at("sm_ids")) {
    const auto wrong = gpu.at("wrong_tiles_by_sm").value(sm.dump(), uint64_t{0});
    const Json& suspects = gpu.at("suspect_sms");
    const char* kind = wrong > 0 ? "wrong" : "clean";
    if (std::find(suspects.begin(), suspects.end(), sm) != suspects.end()) kind = "suspect";
    cells += fmt::format("<span class={} title='SM {}: {} wrong tiles'>{}</span>", kind, sm.dump(), wrong, sm.dump());
  }
  for (size_t seen = gpu.at("sm_ids").size(); seen < gpu.at("sms"); ++seen) cells += "<span class=unseen>?</span>";
  if (cells.empty()) return "";
  return "<h3>SMs <span class=note>green: all right; orange: wrong tiles; red: blamed; grey: not "
         "reached</span></h3><div class=sms>" +
         cells + "</div>";
}

/// `column` is the reading's place in the trace's points; `limit` is drawn as a dashed line.
std::string chart(const Json& gpu, size_t column, const char* title, const char* limit_name, const char* colour) {
  constexpr double kLeft = 34;
  constexpr double kWidth = 450;
  constexpr double kTop = 8;
  constexpr double kHeight = 110;
  const double limit = gpu.at("telemetry").at("readings").value(limit_name, 0.0);
  std::vector<std::pair<double, double>> points;
  double highest = std::max(limit, 1.0);
  for (const Json& point : gpu.at("trace")) {
    if (!point[column].is_null()) highest = std::max(highest, points.emplace_back(point[0], point[column]).second);
  }
  if (points.size() < 2) return fmt::format("<div><h3>{}</h3><p class=note>No readings.</p></div>", title);

  const double end = points.back().first;
  const auto y = [&](double value) { return kTop + kHeight * (1 - value / highest); };
  // Power overshoots its limit a little, and the peak's figure beside the dashed line would be read as the limit.
  const double top_mark = limit > 0 ? limit : highest;
  std::string svg = fmt::format("<div><h3>{0}</h3><svg width=496 height=140 role=img aria-label='{0}'>", title);
  for (const double share : {0.0, 0.5, 1.0}) {
    svg += fmt::format("<path d='M{} {:.1f}h{}' stroke='#e2e6ec'/><text x={} y={:.1f} text-anchor=end>{:.0f}</text>",
                       kLeft, y(share * top_mark), kWidth, kLeft - 4, y(share * top_mark) + 4, share * top_mark);
    svg += fmt::format("<text x={} y=134 text-anchor=end>{}</text>", kLeft + share * kWidth + 8,
                       duration_text(share * end));
  }
  if (limit > 0)
    svg += fmt::format("<path d='M{} {:.1f}h{}' stroke='#5a6577' stroke-dasharray='4 3'/>", kLeft, y(limit), kWidth);
  svg += fmt::format("<polyline fill=none stroke='{}' stroke-width=1.5 points='", colour);
  for (const auto& [seconds, value] : points)
    svg += fmt::format("{:.1f},{:.1f} ", kLeft + kWidth * seconds / end, y(value));
  return svg + "'/></svg></div>";
}

std::string launch_row(const std::string& name, const std::vector<Json>& subjects) {
  constexpr uint32_t kBlockClasses[] = {32, 64, 128, 256, 512, 1024};
  std::string row = "<tr><td>" + escape(name) + "</td>";
  for (const auto& [axis, classes] : {std::pair("by_blocks_per_sm", std::span<const uint32_t>(kOccupancyClasses)),
                                      std::pair("by_block_size", std::span<const uint32_t>(kBlockClasses))}) {
    for (const uint32_t size : classes) {
      Tally tally;
      for (const Json& subject : subjects) tally += subject.at(axis).value(std::to_string(size), Tally());
      row += heat_cell(tally);
    }
    row += "<td class=heat></td>";
  }
  return row + "</tr>\n";
}

std::string launch_table(const Json& gpu) {
  std::string html =
      "<h3>Failure rate by launch shape, in this run</h3><div class=columns><table><tr><th></th><th colspan=7>Blocks "
      "per SM, at least</th>"
      "<th colspan=7>Threads per block, at most</th></tr><tr><th></th>";
  for (const char* size : {"1", "2", "4", "8", "16", "32", "", "32", "64", "128", "256", "512", "1024", ""}) {
    html += fmt::format("<td class=heat>{}</td>", size);
  }
  html += "</tr>";
  std::vector<Json> clean;
  for (const Json& check : gpu.at("kernels")) {
    check.at("run_failures") > 0 ? void(html += launch_row(check.at("kernel"), {check})) : clean.push_back(check);
  }
  if (!clean.empty()) html += launch_row(fmt::format("checks with no failure ({})", clean.size()), clean);
  if (!gpu.at("reproducers").empty()) html += "<tr><th colspan=15>Known bugs, which fail on healthy GPUs too</th></tr>";
  for (const Json& bug : gpu.at("reproducers"))
    html += launch_row(SubjectName{bug.at("kernel"), bug.at("bug")}.text(), {bug});
  return html + "</table></div>";
}

std::string check_table(const Json& gpu) {
  Rows rows{{"Check", "Trials", "Failures", "Rate below (95%)", "Fresh operations",
             "Rarest defect on one SM that would show", "Speed"}};
  for (const Json& check : gpu.at("kernels")) {
    const Json& bound = check.at("failure_ratio_upper_bound");
    std::string speed;
    if (check.contains("operations_per_second"))
      speed = count_text(check.at("operations_per_second")) + " operations/s";
    if (check.contains("bytes_per_second")) speed = count_text(check.at("bytes_per_second")) + "B/s";
    const Json rarest = check.value("rarest_defect_seen", Json());
    rows.push_back({check.at("kernel"), check.at("trials").dump(), check.at("failures").dump(),
                    bound.is_null() ? "not run" : rate_text(bound), count_text(check.value("fresh_operations", 0.0)),
                    rarest.is_null() ? "" : one_in_text(rarest), speed});
  }
  return fmt::format("<details><summary>Checks ({})</summary>{}</details>", rows.size() - 1, html_table(rows));
}

std::string incident_details(const Incident& incident, bool open) {
  std::vector<std::string> facts;
  if (!incident.kernel.empty()) facts.push_back(fmt::format("form {}, seed {}", incident.form, incident.seed));
  if (!incident.versions.library.empty()) facts.push_back("through " + incident.versions.library);
  if (!incident.sms.empty()) facts.push_back("wrong tiles on SM " + join(texts(incident.sms)));
  if (incident.diagnosis) facts.push_back(incident.diagnosis->text);
  if (const auto& others = incident.second_opinions; others && others->answered > 0) {
    facts.push_back(fmt::format("other GPUs on the same trial: {} answered, {} with the same wrong bits",
                                others->answered, others->same_wrong_bits));
  }
  const auto temperature = incident.telemetry.get(Reading::temperature_celsius);
  const auto power = incident.telemetry.get(Reading::power_watts);
  if (temperature && power) facts.push_back(fmt::format("at {:.0f} C and {:.0f} W", *temperature, *power));
  std::string words;
  if (incident.mismatch) {
    Rows rows{{"Word", "Expected", "Actual", "XOR"}};
    for (const WrongWord& word : incident.mismatch->wrong_words)
      rows.push_back({std::to_string(word.offset), word.expected, word.actual, word.xor_mask});
    facts.push_back(fmt::format("wrong words in the first wrong tile: {}", incident.mismatch->wrong_word_count));
    words = html_table(rows);
  }
  return fmt::format("<details{}><summary>{} <b>{}</b> {}{}</summary>{}{}</details>\n", open ? " open" : "",
                     escape(incident.time), escape(incident.id), escape(incident.text),
                     incident.cleared ? " (cleared)" : "", html_list(facts), words);
}

std::string incident_list(const Json& gpu) {
  constexpr size_t kShown = 3;
  std::string shown;
  std::string folded;
  size_t count = 0;
  for (const auto& incident : gpu.at("incidents").get<std::vector<Incident>>()) {
    const bool show = !incident.cleared && count++ < kShown;
    (show ? shown : folded) += incident_details(incident, show && count == 1);
  }
  if (shown.empty() && folded.empty()) return "";
  if (!folded.empty()) folded = "<details><summary>Later and cleared ones</summary>" + folded + "</details>";
  return fmt::format("<h3>Incidents ({})</h3>{}{}", field(gpu, "incident_count"), shown, folded);
}

std::string gpu_section(const Json& gpu, bool open) {
  std::vector<std::string> remarks = remarks_on(gpu);
  if (!gpu.at("untested").empty()) remarks.push_back("not yet covered by: " + join(texts(gpu.at("untested"))));
  return fmt::format(
      "<details class='gpu {0}'{1}><summary>GPU {2}: {0}</summary><p class=note>{3}, serial {4}, {5}, PCI {6}</p>"
      "{7}{8}<div class=columns>{9}{10}</div>{11}{12}{13}</details>\n",
      field(gpu, "verdict"), open ? " open" : "", field(gpu, "gpu"), field(gpu, "model"), field(gpu, "serial"),
      field(gpu, "uuid"), field(gpu, "pci"), html_list(remarks), sm_map(gpu),
      chart(gpu, 1, "Temperature, C (dashed: slowdown)", "slowdown_temperature_celsius", "#b3541e"),
      chart(gpu, 2, "Power, W (dashed: limit)", "power_limit_watts", "#2b5fb3"), launch_table(gpu), incident_list(gpu),
      check_table(gpu));
}

}  // namespace

std::string report_page(const Json& report, bool live) {
  std::string body =
      fmt::format("<h1 class={}>{}</h1><p class=note>{}, {} to {}; gpusoak {}, driver {}, seed {}</p>",
                  field(report, "verdict"), escape(headline(report)), field(report, "host"), field(report, "started"),
                  field(report, "ended"), field(report, "version"), field(report, "driver"), field(report, "seed"));
  body += html_list(limits_of(report)) + "<div class=columns>" + html_table(overview_rows(report)) +
          html_table(link_rows(report)) + "</div>";
  body +=
      "<p class=note>Every output bit of a trial is compared. “Rate below” is the one-sided 95% bound on failures per "
      "trial, "
      "over all checks since the last clear. It assumes independent trials, and speaks only for these kernels.</p>";
  // The worst first. Those that passed start folded, unless there is nothing worse to look at.
  bool first = true;
  for (const Verdict verdict : {Verdict::fail, Verdict::inconclusive, Verdict::pass}) {
    for (const Json& gpu : report.at("gpus")) {
      if (verdict_of(gpu) == verdict) body += gpu_section(gpu, std::exchange(first, false) || verdict != Verdict::pass);
    }
  }
  return html_document(fmt::format("gpusoak on {}: {}", report.at("host").get<std::string>(), headline(report)), body,
                       live);
}

}  // namespace gpusoak
