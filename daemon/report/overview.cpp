#include "daemon/report/overview.h"

#include <fmt/core.h>

#include <cmath>

#include "daemon/report/report.h"

namespace gpusoak {
namespace {

std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }

std::string state_text(const Json& gpu, const Json& report) {
  const Activity state = gpu.at("state");
  if (state == Activity::yielded) return "busy";
  if (state == Activity::paused) return "paused";
  if (state == Activity::cooling) return "too hot";
  if (report.at("finished") == true) return "stopped";
  return state == Activity::testing ? "testing" : "not testing";
}

std::string age_text(const Json& gpu, const Json& report) {
  const Json& time = gpu.at("last_tested");
  if (time.is_null()) return "never";
  const double age = parse_iso_time(report.at("ended")).value_or(0) - parse_iso_time(time).value_or(0);
  return age < 3 ? "just now" : duration_text(age) + " ago";
}

/// Of the first of these checks that has one.
std::string speed_in(const Json& gpu, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    for (const Json& check : gpu.at("kernels")) {
      if (check.at("kernel") == name && !speed_of(check).empty()) return speed_of(check);
    }
  }
  return "-";
}

/// A reading's place in `readings_under_load`.
enum Statistic : size_t { kLowest, kMean, kHighest };

std::optional<double> under_load(const Json& gpu, Reading reading, Statistic which) {
  const Json::json_pointer place(fmt::format("/readings_under_load/{}/{}", name_of(reading), size_t{which}));
  return gpu.contains(place) ? std::optional(gpu.at(place).get<double>()) : std::nullopt;
}

std::string clock_text(const Json& gpu) {
  const std::optional<double> hertz = under_load(gpu, Reading::sm_clock_hertz, kMean);
  return hertz ? reading_text(*hertz / 1e6, "MHz") : "-";
}

std::string pcie_text(const Json& gpu) {
  const auto generation = under_load(gpu, Reading::pcie_generation, kHighest);
  const auto width = under_load(gpu, Reading::pcie_width, kLowest);
  return generation && width ? fmt::format("{:.0f}.0 x{:.0f}", *generation, *width) : "-";
}

std::string nvlink_text(const Json& gpu) {
  const Telemetry telemetry = gpu.at("telemetry");
  const auto links = telemetry.get(Reading::nvlinks);
  return links ? fmt::format("{:.0f}/{:.0f}", telemetry.get(Reading::nvlinks_up).value_or(0), *links) : "-";
}

/// How rare a defect the GPUs that passed would have shown. Each check counts as on the GPU that ran least of it.
std::optional<std::string> rarity_line(const Json& report) {
  std::map<std::string, double> rates;
  for (const Json& gpu : report.at("gpus")) {
    if (verdict_of(gpu) != Verdict::pass) continue;
    for (const Json& check : gpu.at("kernels")) {
      const Json& rate = check.at("rarest_defect_seen");
      if (!rate.is_null()) rates[check.at("kernel")] = std::max(rates[check.at("kernel")], rate.get<double>());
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

std::vector<std::string> selection_lines(const Json& report) {
  const std::vector<std::string> selected = texts(report.at("selected_kernels"));
  const std::vector<std::string> deselected = texts(report.at("deselected_kernels"));
  if (deselected.empty()) return {};
  if (deselected.size() <= selected.size()) return {"These checks were not selected: " + join(deselected) + "."};
  return {fmt::format("Only {} of {} checks were selected: {}.", selected.size(), selected.size() + deselected.size(),
                      join(selected))};
}

}  // namespace

std::string training_text(double seconds) {
  constexpr std::pair<double, const char*> kUnits[] = {
      {kSecondsPerDay, "days"}, {3600, "hours"}, {60, "minutes"}, {1, "seconds"}};
  for (const auto& [length, unit] : kUnits) {
    if (seconds >= 2 * length) return fmt::format("{:.0f} {}", std::floor(seconds / length), unit);
  }
  return fmt::format("{:.2g} seconds", seconds);
}

std::string reading_text(const std::optional<double>& value, const char* unit) {
  return value ? fmt::format("{:.0f} {}", *value, unit) : "-";
}

std::string speed_of(const Json& check) {
  if (check.contains("operations_per_second")) return speed_text(check.at("operations_per_second"), false);
  return check.contains("bytes_per_second") ? speed_text(check.at("bytes_per_second"), true) : "";
}

std::vector<std::string> texts(const Json& array) {
  std::vector<std::string> items;
  for (const Json& item : array) items.push_back(item.is_string() ? item.get<std::string>() : item.dump());
  return items;
}

std::string node_line(const Json& report) {
  std::map<std::string, int> models;
  for (const Json& gpu : report.at("gpus")) ++models[gpu.at("model")];
  std::vector<std::string> parts;
  parts.reserve(models.size() + 1);
  for (const auto& [model, count] : models) parts.push_back(fmt::format("{} x {}", count, model));
  if (const std::string driver = report.at("driver"); !driver.empty()) parts.push_back("driver " + driver);
  return report.at("host").get<std::string>() + (parts.empty() ? "" : ": ") + join(parts);
}

std::optional<std::string> exposure_line(const Json& report) {
  std::vector<Json::const_iterator> passed;
  for (auto gpu = report.at("gpus").begin(); gpu != report.at("gpus").end(); ++gpu) {
    if (verdict_of(*gpu) == Verdict::pass && !gpu->value("exposure_seconds", Json()).is_null()) passed.push_back(gpu);
  }
  if (passed.empty()) return std::nullopt;
  const Json& least = **std::ranges::min_element(
      passed, {}, [](auto gpu) { return gpu->at("exposure_seconds").template get<double>(); });
  const std::vector<std::string> deselected = texts(report.at("deselected_kernels"));
  const bool leaves_rows_out = std::ranges::find_first_of(deselected, kRowCheckNames) != deselected.end();
  const bool is_all = passed.size() == report.at("gpus").size();
  return fmt::format("{} instruction{} was tried as hard as {} of training. The least tried is {}{}.",
                     is_all ? "Every" : "On the GPUs that passed, every",
                     leaves_rows_out ? " of the selected checks" : "", training_text(least.at("exposure_seconds")),
                     least.at("least_tried_instruction").get<std::string>(),
                     report.at("gpus").size() > 1 ? ", on GPU " + least.at("gpu").dump() : "");
}

std::vector<std::string> notices_of(const Json& report) {
  std::vector<std::string> notices;
  if (report.at("simulated") == true) notices.emplace_back("These GPUs are simulated: no hardware was tested.");
  if (report.at("injected") == true)
    notices.emplace_back("Faults were injected on purpose: this says nothing against the hardware.");
  for (const std::string& warning : texts(report.at("warnings"))) notices.push_back("Warning: " + warning);
  return notices;
}

Rows verdict_rows(const Json& report) {
  Rows rows{{"GPU", "Verdict", "State", "Tested", "Trials", "Failures", "SMs", "Memory"}};
  for (const Json& gpu : report.at("gpus")) {
    // These two are known only once this process has had a worker on the card.
    const bool has_sms = gpu.at("sms_covered") > 0;
    const uint64_t memory = gpu.at("memory_covered_bytes");
    rows.push_back({gpu.at("gpu").dump(), verdict_of(gpu) == Verdict::fail ? "FAIL" : gpu.at("verdict"),
                    state_text(gpu, report), age_text(gpu, report), count_text(gpu.at("trials")),
                    count_text(gpu.at("failures")),
                    has_sms ? gpu.at("sms_covered").dump() + "/" + gpu.at("sms").dump() : "-",
                    memory > 0 ? bytes_text(memory) : "-"});
  }
  return rows;
}

Rows speed_rows(const Json& report) {
  Rows rows{{"GPU", "FP32", "BF16", "Bandwidth", "Clock", "PCIe", "NVLink", "Temp", "Power"}};
  for (const Json& gpu : report.at("gpus")) {
    rows.push_back({gpu.at("gpu").dump(), speed_in(gpu, {"fp32"}),
                    speed_in(gpu, {"gemm_bf16", "wgmma_bf16", "mma_bf16"}), speed_in(gpu, {"memory"}), clock_text(gpu),
                    pcie_text(gpu), nvlink_text(gpu),
                    reading_text(gpu.at("max_temperature_celsius").get<std::optional<double>>(), "C"),
                    reading_text(gpu.at("max_power_watts").get<std::optional<double>>(), "W")});
  }
  return rows;
}

Rows link_rows(const Json& report) {
  std::map<std::pair<int, int>, std::string> cells;
  bool any_tested = false;
  for (const Json& link : report.at("links")) {
    const LinkState state = link.at("state");
    const Json& checks = link.at("kernels");
    const Json shown = checks.value("peer_copy", checks.value("peer_access", Json::object()));
    constexpr const char* kWords[] = {"?", "", "n/a", "ERROR", "WRONG"};
    cells[{link.at("from"), link.at("to")}] = state == LinkState::ok
                                                  ? fmt::format("{:.0f}", shown.value("bytes_per_second", 0.0) / 1e9)
                                                  : kWords[static_cast<int>(state)];
    any_tested |= state != LinkState::untested;
  }
  if (!any_tested) return {};
  Rows rows{{"GB/s to GPU"}};
  for (const Json& from : report.at("gpus")) {
    rows.front().push_back(from.at("gpu").dump());
    std::vector<std::string> row{"from GPU " + from.at("gpu").dump()};
    for (const Json& to : report.at("gpus"))
      row.push_back(cells.try_emplace({from.at("gpu"), to.at("gpu")}, "-").first->second);
    rows.push_back(row);
  }
  return rows;
}

std::string link_legend(const Rows& rows) {
  constexpr std::pair<const char*, const char*> kMeanings[] = {{"WRONG", "the link corrupted data"},
                                                               {"ERROR", "peer access failed to start"},
                                                               {"n/a", "the pair has no peer access"},
                                                               {"?", "not tested yet"}};
  std::vector<std::string> parts;
  for (const auto& meaning : kMeanings) {
    const auto has_it = [&](const std::vector<std::string>& row) { return std::ranges::count(row, meaning.first) > 0; };
    if (std::ranges::any_of(rows, has_it)) parts.push_back(fmt::format("{}: {}.", meaning.first, meaning.second));
  }
  return join(parts, " ");
}

std::vector<Json> gpus_needing_attention(const Json& report) {
  std::vector<Json> gpus;
  for (const Verdict verdict : {Verdict::fail, Verdict::inconclusive, Verdict::pass}) {
    for (const Json& gpu : report.at("gpus")) {
      const bool has_remark = verdict != Verdict::pass || !gpu.at("warnings").empty() || !gpu.at("holds").empty();
      if (verdict_of(gpu) == verdict && has_remark) gpus.push_back(gpu);
    }
  }
  return gpus;
}

std::string outcome_of(const Json& gpu) {
  if (verdict_of(gpu) == Verdict::pass) return gpu.at("warnings").empty() ? "passed" : "passed, with warnings";
  return fmt::format("{}, {}", verdict_of(gpu) == Verdict::fail ? "FAIL" : "inconclusive",
                     gpu.at("short_reason").get<std::string>());
}

std::string identity_line(const Json& gpu) {
  const auto field = [&](const char* key) { return or_dash(gpu.at(key).get<std::string>()); };
  const Json& ecc = gpu.at("ecc_mode");
  return fmt::format("{}, serial {}, {}, PCI {}, part {}, VBIOS {}{}", field("model"), field("serial"), field("uuid"),
                     field("pci"), field("part_number"), field("vbios"),
                     ecc.is_null() ? "" : ", ECC " + ecc.get<std::string>());
}

std::vector<std::string> findings_on(const Json& gpu) {
  std::vector<std::string> findings;
  if (verdict_of(gpu) != Verdict::pass) findings.push_back(gpu.at("reason"));
  // Checks whose failures follow the same thing share a line.
  std::map<std::pair<std::string, std::vector<uint32_t>>, std::map<std::string, std::string>> diagnoses;
  for (const auto& incident : gpu.at("incidents").get<std::vector<Incident>>()) {
    if (!incident.cleared && incident.diagnosis)
      diagnoses[{incident.diagnosis->follows, incident.diagnosis->suspect_sms}][incident.kernel] =
          incident.diagnosis->text;
  }
  for (const auto& [cause, by_check] : diagnoses) {
    std::vector<std::string> others;
    for (const auto& [check, text] : by_check) others.push_back(check);
    others.erase(others.begin());
    findings.push_back(fmt::format("the failure of {} {}{}", by_check.begin()->first, by_check.begin()->second,
                                   others.empty() ? "" : "; the same goes for " + join(others)));
  }
  constexpr size_t kInstructionsListed = 5;
  size_t wrong_instructions = 0;
  for (const Json& instruction : gpu.at("instructions")) {
    const std::vector<std::string> sms = texts(instruction.value("suspect_sms", Json::array()));
    if (sms.empty()) continue;
    ++wrong_instructions;
    if (wrong_instructions <= kInstructionsListed)
      findings.push_back(fmt::format("{} was wrong on SM {}", instruction.at("name").get<std::string>(), join(sms)));
  }
  if (wrong_instructions > kInstructionsListed)
    findings.push_back(
        fmt::format("--json lists {} more instructions that were wrong", wrong_instructions - kInstructionsListed));
  const Json& checks = gpu.at("kernels");
  const auto worst = std::max_element(checks.begin(), checks.end(),
                                      [](const Json& a, const Json& b) { return a.at("failures") < b.at("failures"); });
  if (const Tally tally = worst == checks.end() ? Tally() : worst->get<Tally>(); tally.failures > 0)
    findings.push_back(fmt::format("in all, {} was wrong in {} of {} trials, or {}",
                                   worst->at("kernel").get<std::string>(), tally.failures, tally.trials,
                                   rate_text(tally.ratio())));
  if (const Json first = gpu.value("first_failure", Json()); !first.is_null()) {
    const Json& since = gpu.at("suspect_since");
    findings.push_back(fmt::format("it first failed at {}, and {}", first.get<std::string>(),
                                   since.is_null() ? "too little was tested before that to say since when it is suspect"
                                                   : "is suspect since " + since.get<std::string>()));
  }
  if (gpu.at("reason_code") != "busy" && !gpu.at("holds").empty())
    findings.push_back("paused by " + join(texts(gpu.at("holds"))));
  return findings;
}

std::vector<std::string> scope_of(const Json& report) {
  std::vector<std::string> lines = selection_lines(report);
  if (const auto line = rarity_line(report)) lines.push_back(*line);
  std::set<std::string> remarks;
  for (const Json& gpu : report.at("gpus")) {
    const std::string model = gpu.at("model");
    if (const Json& checks = gpu.at("voted_instead"); !checks.empty())
      remarks.insert(fmt::format(
          "The host can't predict the tensor cores of the {}, so its SMs were only compared with each other in: {}.",
          model, join(texts(checks))));
    if (gpu.at("reaches_tensor_cores") == false)
      remarks.insert(
          fmt::format("No selected check reaches the main tensor cores of the {}; the gemm_* checks do.", model));
    if (!gpu.at("not_applicable").empty())
      remarks.insert(
          fmt::format("These checks don't apply to the {}: {}.", model, join(texts(gpu.at("not_applicable")))));
  }
  lines.insert(lines.end(), remarks.begin(), remarks.end());
  for (const std::string& library : texts(report.at("libraries")))
    lines.push_back("The library checks used " + library + ".");
  return lines;
}

}  // namespace gpusoak
