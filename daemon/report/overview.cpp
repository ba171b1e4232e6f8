#include "daemon/report/overview.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "daemon/report/headline.h"

namespace gpusoak {
namespace {

TableCell state_cell(const GpuReport& gpu, const Report& report) {
  if (gpu.state == Activity::cooling) return {activity_text(gpu.state), Tone::doubtful};
  const bool is_taken = gpu.state == Activity::yielded || gpu.state == Activity::paused;
  return report.finished && !is_taken ? "stopped" : activity_text(gpu.state);
}

/// An age is true only while the report is new. A time of the report's own day needs no date.
std::string tested_text(const GpuReport& gpu, const Report& report, Occasion occasion) {
  if (!gpu.last_tested) return "never";
  if (occasion != Occasion::live || report.finished) {
    const std::string time = gpu.last_tested->text();
    const size_t split = time.find('T');
    return day_of(gpu.last_tested->time) == day_of(report.ended.time) ? time.substr(split + 1) : time.substr(0, split);
  }
  const double age = report.ended.time - gpu.last_tested->time;
  return age < 3 ? "just now" : duration_text(age) + " ago";
}

/// Of the first of these checks that has one.
std::string speed_in(const GpuReport& gpu, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const auto check = std::ranges::find(gpu.kernels, name, &CheckReport::kernel);
    if (const auto speed = check == gpu.kernels.end() ? std::nullopt : check->speed()) return speed->text();
  }
  return "-";
}

std::optional<double> under_load(const GpuReport& gpu, Reading reading, double Range::*which) {
  const auto range = gpu.readings_under_load.find(reading);
  return range == gpu.readings_under_load.end() ? std::nullopt : std::optional(range->second.*which);
}

std::string clock_text(const GpuReport& gpu) {
  const std::optional<double> hertz = under_load(gpu, Reading::sm_clock_hertz, &Range::mean);
  return hertz ? reading_text(*hertz / 1e6, "MHz") : "-";
}

std::string pcie_text(const GpuReport& gpu) {
  const auto generation = under_load(gpu, Reading::pcie_generation, &Range::highest);
  const auto width = under_load(gpu, Reading::pcie_width, &Range::lowest);
  return generation && width ? fmt::format("{:.0f}.0 x{:.0f}", *generation, *width) : "-";
}

std::string nvlink_text(const GpuReport& gpu) {
  const auto links = gpu.telemetry.get(Reading::nvlinks);
  return links ? fmt::format("{:.0f}/{:.0f}", gpu.telemetry.get(Reading::nvlinks_up).value_or(0), *links) : "-";
}

struct LinkWords {
  const char* cell;
  Tone tone;
  const char* meaning;
};

/// In the order of LinkState. A link that is ok shows its speed.
constexpr LinkWords kLinkWords[] = {{"?", Tone::plain, "not tested yet"},
                                    {"", Tone::plain, ""},
                                    {"n/a", Tone::plain, "the pair has no peer access"},
                                    {"ERROR", Tone::doubtful, "peer access failed to start"},
                                    {"WRONG", Tone::bad, "the link corrupted data"}};

TableCell link_cell(const LinkReport& link) {
  const LinkWords& words = kLinkWords[static_cast<size_t>(link.state)];
  if (link.state != LinkState::ok) return {words.cell, words.tone};
  const bool has_copies = link.kernels.contains(name_of(LinkCheck::peer_copy));
  const LinkCheckReport shown =
      value_or_zero(link.kernels, name_of(has_copies ? LinkCheck::peer_copy : LinkCheck::peer_access));
  return shown.bytes_per_second ? fmt::format("{:.0f}", *shown.bytes_per_second / 1e9) : "ok";
}

/// How rare a defect the GPUs that passed would have shown. Each check counts as on the GPU that ran least of it.
std::optional<std::string> rarity_line(const Report& report) {
  if (report.verdict != Verdict::pass) return std::nullopt;
  std::map<std::string, double> rates;
  for (const GpuReport& gpu : report.gpus) {
    if (gpu.verdict != Verdict::pass) continue;
    for (const CheckReport& check : gpu.kernels) {
      if (check.rarest_defect_seen) rates[check.kernel] = std::max(rates[check.kernel], *check.rarest_defect_seen);
    }
  }
  if (rates.empty()) return std::nullopt;
  const auto [most, least] = std::ranges::minmax_element(rates, {}, [](const auto& entry) { return entry.second; });
  std::string line =
      fmt::format("With 95% confidence, this pass would have seen a defect on one SM that spoils {} operations of {}",
                  rate_text(least->second), least->first);
  if (least != most)
    line +=
        fmt::format(" (the least tested check), or {} of {} (the most tested)", rate_text(most->second), most->first);
  return line + ".";
}

std::vector<std::string> selection_lines(const Report& report) {
  const std::vector<std::string>& selected = report.selected_kernels;
  const std::vector<std::string>& deselected = report.deselected_kernels;
  if (deselected.empty()) return {};
  if (deselected.size() <= selected.size()) return {"These checks were not selected: " + join(deselected) + "."};
  return {fmt::format("Only {} of {} checks were selected: {}.", selected.size(), selected.size() + deselected.size(),
                      join(selected))};
}

}  // namespace

const char* activity_text(Activity activity) {
  switch (activity) {
    case Activity::testing:
      return "testing";
    case Activity::yielded:
      return "busy";
    case Activity::paused:
      return "paused";
    case Activity::cooling:
      return "too hot";
    case Activity::unavailable:
      break;
  }
  return "not testing";
}

std::string training_text(double seconds) {
  constexpr std::pair<double, const char*> kUnits[] = {
      {kSecondsPerDay, "days"}, {3600, "hours"}, {60, "minutes"}, {1, "seconds"}};
  for (const auto& [length, unit] : kUnits) {
    if (seconds >= 2 * length) return fmt::format("{:.0f} {}", std::floor(seconds / length), unit);
  }
  if (seconds > 0 && seconds < 1e-3) return fmt::format("{:.0f} microseconds", std::floor(seconds * 1e6));
  return fmt::format("{:.2g} seconds", seconds);
}

std::string interval_text(const Tally& tally) {
  const auto [lower, upper] = interval(tally);
  return rate_text(lower) + " to " + rate_text(upper);
}

std::string reading_text(const std::optional<double>& value, const char* unit) {
  return value ? fmt::format("{:.0f} {}", *value, unit) : "-";
}

std::string node_line(const Report& report) {
  std::map<std::string, int> models;
  for (const GpuReport& gpu : report.gpus) ++models[gpu.model];
  std::vector<std::string> parts;
  parts.reserve(models.size() + 1);
  for (const auto& [model, count] : models) parts.push_back(fmt::format("{} x {}", count, model));
  if (report.gpus.size() < report.node_gpus && !parts.empty())
    parts = {fmt::format("{} of its {} GPUs ({})", report.gpus.size(), report.node_gpus,
                         models.size() == 1 ? models.begin()->first : join(parts))};
  if (!report.driver.empty()) parts.push_back("driver " + report.driver);
  return report.host + (parts.empty() ? "" : ": ") + join(parts);
}

std::optional<std::string> serials_line(const Report& report) {
  const auto& [system, board, chassis] = report.serials;
  std::vector<std::string> parts;
  for (const auto& [what, serial] : {std::pair("system", system), {"board", board}, {"chassis", chassis}}) {
    if (!serial.empty()) parts.push_back(fmt::format("{} {}", what, serial));
  }
  return parts.empty() ? std::nullopt : std::optional("The node's serial numbers: " + join(parts) + ".");
}

std::string period_line(const Report& report) {
  if (report.seed.empty()) return fmt::format("Made from the stored evidence at {}.", report.ended.text());
  return fmt::format("Ran for {} until {}, with seed {}.", duration_text(report.seconds), report.ended.text(),
                     report.seed);
}

std::optional<std::string> exposure_line(const Report& report) {
  std::vector<const GpuReport*> passed;
  for (const GpuReport& gpu : report.gpus) {
    if (gpu.verdict == Verdict::pass && gpu.exposure_seconds) passed.push_back(&gpu);
  }
  if (passed.empty()) return std::nullopt;
  const GpuReport& least = **std::ranges::min_element(passed, {}, &GpuReport::exposure_seconds);
  const std::vector<std::string>& deselected = report.deselected_kernels;
  const bool leaves_rows_out = std::ranges::find_first_of(deselected, kRowCheckNames) != deselected.end();
  return fmt::format("{} instruction{} was tried as hard as {} of training. The least tried is {}{}.",
                     passed.size() == report.gpus.size() ? "Every" : "On the GPUs that passed, every",
                     leaves_rows_out ? " of the selected checks" : "",
                     training_text(least.exposure_seconds.value_or(0)), least.least_tried_instruction.value_or(""),
                     report.gpus.size() > 1 ? fmt::format(", on GPU {}", least.gpu) : "");
}

std::vector<std::string> notices_of(const Report& report) {
  std::vector<std::string> notices;
  if (report.simulated) notices.emplace_back("These GPUs are simulated: no hardware was tested.");
  if (report.injected) notices.emplace_back("Faults were injected on purpose: this says nothing against the hardware.");
  for (const std::string& warning : report.warnings) notices.push_back("Warning: " + warning);
  return notices;
}

Rows verdict_rows(const Report& report, Occasion occasion) {
  Rows rows{{"GPU", "Verdict", "State", "Tested", "Trials", "Failures", "SMs", "Memory"}};
  for (const GpuReport& gpu : report.gpus) {
    // The last two are known only once this process has had a worker on the card.
    rows.push_back({std::to_string(gpu.gpu),
                    {gpu.verdict == Verdict::fail ? "FAIL" : name_of(gpu.verdict), tone_of(gpu)},
                    state_cell(gpu, report),
                    tested_text(gpu, report, occasion),
                    count_text(static_cast<double>(gpu.trials)),
                    count_text(static_cast<double>(gpu.failures)),
                    gpu.sms_covered > 0 ? fmt::format("{}/{}", gpu.sms_covered, gpu.sms) : "-",
                    gpu.memory_covered_bytes > 0 ? bytes_text(gpu.memory_covered_bytes) : "-"});
  }
  return rows;
}

bool shows_tables(const Report& report, Occasion occasion) {
  return std::ranges::any_of(report.gpus, [&](const GpuReport& gpu) {
    return occasion != Occasion::for_vendor || gpu.failures > 0 || !gpu.drain;
  });
}

Rows speed_rows(const Report& report) {
  Rows rows{{"GPU", "FP32", "BF16", "Bandwidth", "Clock", "PCIe", "NVLink", "Temp", "Power"}};
  for (const GpuReport& gpu : report.gpus) {
    rows.push_back({std::to_string(gpu.gpu), speed_in(gpu, {"fp32"}),
                    speed_in(gpu, {"gemm_bf16", "wgmma_bf16", "mma_bf16"}), speed_in(gpu, {"memory"}), clock_text(gpu),
                    pcie_text(gpu), nvlink_text(gpu), reading_text(gpu.max_temperature_celsius, "C"),
                    reading_text(gpu.max_power_watts, "W")});
  }
  return rows;
}

Rows link_rows(const Report& report) {
  if (std::ranges::count(report.links, LinkState::untested, &LinkReport::state) == std::ssize(report.links)) return {};
  std::map<std::pair<int, int>, TableCell> cells;
  for (const LinkReport& link : report.links) cells.try_emplace({link.from, link.to}, link_cell(link));
  Rows rows{{"GB/s to GPU"}};
  for (const GpuReport& from : report.gpus) {
    rows.front().emplace_back(std::to_string(from.gpu));
    TableRow row{fmt::format("from GPU {}", from.gpu)};
    for (const GpuReport& to : report.gpus) row.push_back(cells.try_emplace({from.gpu, to.gpu}, "-").first->second);
    rows.push_back(row);
  }
  return rows;
}

std::string link_legend(const Report& report) {
  std::set<LinkState, std::greater<>> states;
  for (const LinkReport& link : report.links) states.insert(link.state);
  states.erase(LinkState::ok);
  std::vector<std::string> parts;
  for (const LinkState state : states) {
    const LinkWords& words = kLinkWords[static_cast<size_t>(state)];
    parts.push_back(fmt::format("{}: {}.", words.cell, words.meaning));
  }
  return join(parts, " ");
}

std::vector<const GpuReport*> worst_first(const Report& report) {
  std::vector<const GpuReport*> gpus;
  gpus.reserve(report.gpus.size());
  for (const GpuReport& gpu : report.gpus) gpus.push_back(&gpu);
  std::ranges::stable_sort(gpus, std::greater(), &GpuReport::verdict);
  return gpus;
}

std::vector<const GpuReport*> gpus_needing_attention(const Report& report) {
  std::vector<const GpuReport*> gpus = worst_first(report);
  std::erase_if(gpus, [](const GpuReport* gpu) {
    return gpu->verdict == Verdict::pass && gpu->warnings.empty() && gpu->holds.empty();
  });
  return gpus;
}

const char* steps_heading(Occasion occasion) {
  return occasion == Occasion::for_vendor ? "How to repeat it" : "What to do";
}

std::string steps_text(std::span<const NextStep> steps, const char* heading, const std::string& indent) {
  std::string text = steps.empty() ? "" : fmt::format("{}{}:\n", indent, heading);
  for (size_t i = 0; i < steps.size(); ++i) {
    text += wrapped(steps[i].text, fmt::format("{}{}. ", indent, i + 1));
    for (const std::string& command : steps[i].commands) text += wrapped_command(command, indent + "     ");
  }
  return text;
}

std::vector<std::string> scope_of(const Report& report) {
  std::vector<std::string> lines = selection_lines(report);
  if (const auto line = rarity_line(report)) lines.push_back(*line);
  std::set<std::string> remarks;
  for (const GpuReport& gpu : report.gpus) {
    if (!gpu.voted_instead.empty())
      remarks.insert(fmt::format(
          "The host can't predict the tensor cores of the {}, so its SMs were only compared with each other in: {}.",
          gpu.model, join(std::vector(gpu.voted_instead.begin(), gpu.voted_instead.end()))));
    if (!gpu.reaches_tensor_cores)
      remarks.insert(
          fmt::format("No selected check reaches the main tensor cores of the {}; the gemm_* checks do.", gpu.model));
    if (!gpu.not_applicable.empty())
      remarks.insert(fmt::format("These checks don't apply to the {}: {}.", gpu.model, join(gpu.not_applicable)));
  }
  lines.insert(lines.end(), remarks.begin(), remarks.end());
  for (const std::string& library : report.libraries) lines.push_back("The library checks used " + library + ".");
  return lines;
}

}  // namespace gpusoak
