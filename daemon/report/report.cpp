#include "daemon/report/report.h"

#include <fmt/core.h>

#include "daemon/ledger/verdict.h"
#include "daemon/ledger/xids.h"
#include "daemon/report/instruction_status.h"
#include "daemon/report/next_steps.h"
#include "daemon/report/overview.h"
#include "daemon/support/text.h"

namespace gpusoak {
namespace {

constexpr int kReportFormat = 1;

Json tally_json(const Tally& total, const Tally& run) {
  return {{"trials", total.trials},
          {"failures", total.failures},
          {"run_trials", run.trials},
          {"run_failures", run.failures}};
}

Json bound_or_null(const Tally& tally) { return tally.trials > 0 ? Json(upper_bound(tally)) : Json(); }

template <class Value>
Json with_text_keys(const std::map<uint32_t, Value>& map) {
  Json object = Json::object();
  for (const auto& [key, value] : map) object[std::to_string(key)] = value;
  return object;
}

std::vector<std::string> warnings_of(const GpuStatus& gpu) {
  std::vector<std::string> warnings;
  const Work& work = gpu.work;
  for (const auto& [code, text] : gpu.review.warnings) warnings.push_back(text);
  if (gpu.standing.is_blind() && gpu.judgement.reason != Reason::unwatched)
    warnings.emplace_back("its health can't be read");
  if (!gpu.health.reports_xids)
    warnings.emplace_back("the driver offers no Xid events for this card, so none would be seen");
  if (!gpu.review.slow_checks.empty())
    warnings.push_back("over 10% slower than the others of its model in " + join(gpu.review.slow_checks));
  if (const double seconds = gpu.usage.seconds_in(Activity::cooling); seconds > 0)
    warnings.push_back(fmt::format("it was too hot, so testing paused for {}; the limit is {:.0f} C",
                                   duration_text(seconds), gpu.health.too_hot_from.value_or(0)));
  if (!gpu.health.throttled_by.empty()) warnings.push_back("throttled by " + join(texts(gpu.health.throttled_by)));
  for (const auto& [number, count] : gpu.health.xids) {
    const Xid xid = find_xid(number);
    if (xid.action != XidAction::fail && xid.action != XidAction::lost && xid.action != XidAction::warn)
      warnings.push_back(fmt::format("{} was raised {} times", xid.text(), count));
  }
  if (const uint64_t count = work.unconfirmed_mismatches - work.unconfirmed_before_clear; count > 0)
    warnings.push_back(fmt::format("the GPU flagged {} results that were not confirmed as wrong", count));
  for (const SubjectName& name : work.switched_off)
    warnings.push_back(name.text() + ", a known bug, was switched off after it ended a worker");
  if (const auto first = work.capsules_not_run.begin(); first != work.capsules_not_run.end()) {
    const size_t more = work.capsules_not_run.size() - 1;
    warnings.push_back(fmt::format("{} is not run, because {}{}", first->first, first->second,
                                   more > 0 ? fmt::format("; --json lists {} more capsules that are not", more) : ""));
  }
  if (gpu.is_injected && work.planted == 0 && gpu.standing.incident_count() == 0)
    warnings.emplace_back("--inject has planted no fault yet");
  return warnings;
}

void add_subjects(Json& out, const GpuStatus& gpu, const NodeStatus& node, bool pictures) {
  Tally total;
  Tally run;
  out["kernels"] = out["reproducers"] = out["not_applicable"] = Json::array();
  for (const SubjectName& name : node.subjects) {
    const SubjectWork& subject = gpu.work.subjects.at(name);
    const Tally stored = gpu.standing.total_of(name).tally;
    if (!subject.selected && name.is_check()) out["not_applicable"].push_back(name.kernel());
    if (!subject.selected) continue;
    Json entry = tally_json(stored, subject.tally);
    entry["kernel"] = name.kernel();
    if (pictures) {
      entry["by_blocks_per_sm"] = with_text_keys(subject.by_occupancy);
      entry["by_block_size"] = with_text_keys(subject.by_block_size);
    }
    if (name.is_check()) {
      entry["failure_ratio_upper_bound"] = bound_or_null(stored);
      const FreshOperations& fresh = gpu.standing.total_of(name).fresh;
      entry["fresh_operations"] = fresh.total;
      entry["fresh_operations_per_sm"] = fresh.per_sm;
      const bool has_bound = fresh.per_sm > 0 && stored.failures == 0;
      entry["rarest_defect_seen"] = has_bound ? Json(rarest_defect_seen(fresh.per_sm)) : Json();
      if (subject.throughput.get() > 0)
        entry[fmt::format("{}_per_second", kWorkUnitNames[static_cast<int>(subject.work_unit)])] =
            subject.throughput.get();
      total += stored;
      run += subject.tally;
    } else {
      entry["bug"] = name.bug();
    }
    out[name.is_check() ? "kernels" : "reproducers"].push_back(std::move(entry));
  }
  out.update(tally_json(total, run));
  out["failure_ratio_upper_bound"] = bound_or_null(total);
  out["reaches_tensor_cores"] = std::ranges::any_of(node.subjects, [&](const SubjectName& name) {
    return name.kind() == SubjectName::Kind::check && gpu.work.subjects.at(name).selected &&
           name.code().reaches_main_tensor_cores(gpu.identity.architecture);
  });
}

void add_instructions(Json& out, const GpuStatus& gpu) {
  const std::vector<InstructionStatus> instructions = instructions_of(gpu);
  const auto least = std::ranges::min_element(instructions, {}, &InstructionStatus::exposure);
  out["exposure_seconds"] = least != instructions.end() ? Json(least->exposure()) : Json();
  out["least_tried_instruction"] = least != instructions.end() ? Json(least->row.name) : Json();
  out["instructions"] = Json::array();
  for (const InstructionStatus& instruction : instructions) {
    const auto& [row, position, suspect_sms, wrong_lanes] = instruction;
    Json entry = {{"name", row.name},
                  {"pipe", pipe_name(row)},
                  {"results_per_sm", results_per_sm(row, position.counted_steps())},
                  {"exposure_seconds", instruction.exposure()}};
    if (const std::optional<double> count = laps(row, position)) entry["laps"] = *count;
    if (!wrong_lanes.empty()) entry.update({{"suspect_sms", suspect_sms}, {"wrong_lanes", wrong_lanes}});
    out["instructions"].push_back(std::move(entry));
  }
}

void add_health(Json& out, const GpuStatus& gpu) {
  const Health& health = gpu.health;
  const std::optional<double> ecc = health.telemetry.get(Reading::ecc_enabled);
  out["ecc_mode"] = ecc ? Json(*ecc > 0 ? "on" : "off") : Json();
  out["health_warnings"] = Json::array();
  for (const auto& [code, text] : gpu.review.warnings)
    out["health_warnings"].push_back({{"code", code}, {"text", text}});
  out["readings_under_load"] = Json::object();
  for (const auto& [reading, range] : health.vitals.under_load())
    out["readings_under_load"][name_of(reading)] = {range.lowest, range.mean, range.highest};
}

Json link_json(const GpuStatus& from, const GpuStatus& to) {
  const Link link = from.links.to(to.identity.uuid);
  Json out = {{"from", from.identity.index}, {"to", to.identity.index}, {"state", link.state()}, {"error", link.error}};
  out.update(link.tally());
  out["kernels"] = Json::object();
  for (const auto& [check, checked] : link.checks) {
    Json& entry = out["kernels"][name_of(check)] = checked.tally;
    if (checked.bytes_per_second.get() > 0) entry["bytes_per_second"] = checked.bytes_per_second.get();
  }
  return out;
}

std::string left_out_text(const NodeStatus& node) {
  std::vector<std::string> busy;
  for (const GpuStatus& gpu : node.gpus) {
    if (gpu.judgement.reason == Reason::busy) busy.push_back(std::to_string(gpu.identity.index));
  }
  return node.only_idle && !busy.empty() ? "--only-idle left out these busy GPUs: " + join(busy) : "";
}

void add_pictures(Json& out, const GpuStatus& gpu) {
  std::set<uint32_t> in_incidents = out.at("suspect_sms");
  for (const Incident& incident : gpu.standing.incidents) {
    if (!incident.cleared) in_incidents.insert(incident.sms.begin(), incident.sms.end());
  }
  out["sms_in_incidents"] = in_incidents;
  out["sm_ids"] = out["trace"] = Json::array();
  for (uint32_t sm = 0; sm < kMaxSms; ++sm) {
    if (gpu.work.sms_seen[sm] || in_incidents.contains(sm)) out["sm_ids"].push_back(sm);
  }
  for (const auto& [seconds, temperature, power] : gpu.health.trace.points())
    out["trace"].push_back({seconds, temperature, power});
}

/// For the headline.
std::string short_reason(const GpuStatus& gpu) {
  if (gpu.judgement.reason == Reason::unresolved && corrupt_link(gpu.standing)) return "corrupt link";
  if (gpu.judgement.reason == Reason::unavailable && gpu.needs_drain)
    return corrupt_link(gpu.standing) ? "corrupt link" : name_of(Reason::needs_reset);
  if (!gpu.is_too_hot_to_test()) return gpu.judgement.reason_code();
  return fmt::format("too hot (limit {:.0f} C)", gpu.health.too_hot_from.value_or(0));
}

/// A state of format 1 knows its last trial only by the coverage that it left.
UnixTime last_tested(const GpuStatus& gpu) {
  UnixTime time = gpu.work.last_trial;
  for (const auto& [subject, total] : gpu.standing.totals) time = std::max({time, total.covered_at, total.tested_at});
  return time;
}

Json problem_json(const NodeStatus& node) {
  return node.problem ? Json{{"cause", node.problem->cause}, {"text", node.problem->text}} : Json();
}

Json gpu_json(const GpuStatus& gpu, const NodeStatus& node, bool pictures) {
  const GpuIdentity& id = gpu.identity;
  const std::optional<Judgement> link = corrupt_link(gpu.standing);
  Json out = {{"gpu", id.index},
              {"uuid", id.uuid},
              {"model", id.model},
              {"serial", id.serial},
              {"pci", id.pci},
              {"vbios", id.vbios},
              {"part_number", id.part_number},
              {"state", gpu.usage.activity},
              {"phase", gpu.work.phase},
              {"holds", gpu.usage.holds},
              {"last_pass", time_or_null(gpu.last_pass)},
              {"last_tested", time_or_null(last_tested(gpu))},
              {"short_reason", short_reason(gpu)},
              {"drain", gpu.needs_drain},
              {"corrupt_link", link ? Json(link->text) : Json()},
              {"untested", gpu.untested},
              {"sms", gpu.work.sm_count},
              {"sms_covered", gpu.work.sms_seen.count()},
              {"suspect_sms", gpu.standing.suspect_sms()},
              {"wrong_tiles_by_sm", with_text_keys(gpu.standing.wrong_tiles_by_sm())},
              {"memory_covered_bytes", gpu.work.memory_bytes},
              {"capsules_not_run", gpu.work.capsules_not_run},
              {"voted_instead", gpu.work.voted_instead},
              {"faults_planted", gpu.work.planted},
              {"telemetry", gpu.health.telemetry},
              {"max_temperature_celsius", gpu.health.max_temperature},
              {"max_power_watts", gpu.health.max_power},
              {"warnings", warnings_of(gpu)},
              {"incident_count", gpu.standing.incident_count()},
              {"incidents", gpu.standing.diagnosed_incidents()}};
  add_suspect_period(out, suspect_period(gpu.standing));
  add_judgement(out, gpu.judgement);
  out["next_steps"] = Json::array();
  for (const auto& [text, commands] : next_steps(gpu, node))
    out["next_steps"].push_back({{"text", text}, {"commands", commands}});
  add_health(out, gpu);
  add_subjects(out, gpu, node, pictures);
  add_instructions(out, gpu);
  if (pictures) add_pictures(out, gpu);
  return out;
}

}  // namespace

Json time_or_null(UnixTime time) { return time > 0 ? Json(iso_time(time)) : Json(); }

void add_suspect_period(Json& out, const std::optional<SuspectPeriod>& period) {
  out["first_failure"] = time_or_null(period ? period->first_failure : 0);
  out["suspect_since"] = time_or_null(period ? period->since.value_or(0) : 0);
}

void add_judgement(Json& out, const Judgement& judgement) {
  out["verdict"] = judgement.verdict();
  out["reason_code"] = judgement.reason_code();
  out["reason"] = judgement.text;
}

Json make_report(const NodeStatus& node, bool pictures) {
  Json report = {{"format", kReportFormat},
                 {"simulated", node.simulated},
                 {"injected", node.injected},
                 {"host", node.host},
                 {"started", iso_time(node.started)},
                 {"ended", iso_time(node.now)},
                 {"seconds", node.seconds_run},
                 {"version", node.versions.gpusoak},
                 {"build", node.versions.build},
                 {"driver", node.versions.driver},
                 {"seed", node.seed},
                 {"drain", std::ranges::any_of(node.gpus, &GpuStatus::needs_drain)},
                 {"finished", node.is_finished},
                 {"problem", problem_json(node)},
                 {"libraries", node.libraries}};
  add_judgement(report, node.judgement);
  report["selected_kernels"] = report["deselected_kernels"] = report["warnings"] = report["gpus"] = Json::array();
  for (const Kernel& kernel : all_kernels()) {
    const bool selected = std::ranges::count(node.subjects, SubjectName{kernel.name}) > 0;
    report[selected ? "selected_kernels" : "deselected_kernels"].push_back(kernel.name);
  }
  for (const LinkCheck check : kLinkChecks) {
    const bool selected = std::ranges::count(node.link_checks, check) > 0;
    report[selected ? "selected_kernels" : "deselected_kernels"].push_back(name_of(check));
  }
  for (const SubjectName& name : node.subjects) {
    if (name.is_capsule() && name.is_check()) report["selected_kernels"].push_back(name.kernel());
  }
  report["links"] = Json::array();
  for (const auto& [from, to] : node.pairs()) report["links"].push_back(link_json(from, to));
  for (const std::string& warning :
       {node.problem.value_or(Obstacle()).text, node.save_error, node.reload_error, left_out_text(node)}) {
    if (!warning.empty()) report["warnings"].push_back(warning);
  }
  for (const GpuStatus& gpu : node.gpus) report["gpus"].push_back(gpu_json(gpu, node, pictures));
  return report;
}

Json verdict_report(const NodeStatus& node) {
  Json report = {{"simulated", node.simulated},
                 {"injected", node.injected},
                 {"problem", problem_json(node)},
                 {"gpus", Json::array()}};
  add_judgement(report, node.judgement);
  for (const GpuStatus& gpu : node.gpus) {
    add_judgement(report["gpus"].emplace_back(Json{{"gpu", gpu.identity.index},
                                                   {"uuid", gpu.identity.uuid},
                                                   {"short_reason", short_reason(gpu)},
                                                   {"drain", gpu.needs_drain}}),
                  gpu.judgement);
  }
  return report;
}

Json clearing_report(std::span<const GpuIdentity> cleared) {
  Json gpus = Json::array();
  for (const GpuIdentity& gpu : cleared) gpus.push_back({{"gpu", gpu.index}, {"uuid", gpu.uuid}});
  return {{"cleared", gpus}};
}

}  // namespace gpusoak
