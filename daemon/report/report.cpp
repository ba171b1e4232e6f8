#include "daemon/report/report.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/ledger/verdict.h"
#include "daemon/ledger/xids.h"
#include "daemon/report/next_steps.h"

namespace gpusoak {
namespace {

std::optional<double> bound_on(const Tally& tally) {
  return tally.trials > 0 ? std::optional(upper_bound(tally)) : std::nullopt;
}

std::vector<std::string> warnings_of(const GpuStatus& gpu) {
  std::vector<std::string> warnings;
  const Work& work = gpu.work;
  for (const auto& [code, text] : gpu.review.warnings) warnings.push_back(text);
  if (gpu.standing.is_blind() && gpu.judgement.reason != Reason::unwatched)
    warnings.emplace_back("its health can't be read");
  if (!gpu.health.reports_xids)
    warnings.emplace_back("the driver offers no Xid events for this card, so none would be seen");
  if (!gpu.review.slow_checks.empty()) warnings.push_back(kSlowerThanNeighbours + join(gpu.review.slow_checks));
  if (const double seconds = gpu.usage.seconds_in(Activity::cooling); seconds > 0)
    warnings.push_back(fmt::format("it was too hot, so testing paused for {}; the limit is {:.0f} C",
                                   duration_text(seconds), gpu.health.too_hot_from));
  std::vector<std::string> throttles;
  throttles.reserve(gpu.health.throttled_by.size());
  for (const Throttle throttle : gpu.health.throttled_by) throttles.emplace_back(name_of(throttle));
  if (!throttles.empty()) warnings.push_back("throttled by " + join(throttles));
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

CheckReport check_report(SubjectReport counts, const SubjectWork& work, const Total& stored) {
  CheckReport check{std::move(counts), bound_on(stored.tally), stored.fresh.total, stored.fresh.per_sm};
  if (stored.fresh.per_sm > 0 && stored.tally.failures == 0)
    check.rarest_defect_seen = rarest_defect_seen(stored.fresh.per_sm);
  if (work.throughput.get() > 0)
    (work.work_unit == WorkUnit::bytes ? check.bytes_per_second : check.operations_per_second) = work.throughput.get();
  return check;
}

void add_subjects(GpuReport& out, const GpuStatus& gpu, const NodeStatus& node, Detail detail) {
  for (const SubjectName& name : node.subjects) {
    const SubjectWork& work = gpu.work.subjects.at(name);
    const Total& stored = gpu.standing.total_of(name);
    if (!work.selected && name.is_check()) out.not_applicable.push_back(name.kernel());
    if (!work.selected) continue;
    SubjectReport counts{{}, name.kernel()};
    counts.add(stored.tally, work.tally);
    if (detail == Detail::pictures) {
      counts.by_blocks_per_sm = ByNumber<Tally>{work.by_occupancy};
      counts.by_block_size = ByNumber<Tally>{work.by_block_size};
    }
    if (name.is_check()) {
      out.kernels.push_back(check_report(std::move(counts), work, stored));
      out.add(stored.tally, work.tally);
    } else {
      out.reproducers.push_back({std::move(counts), name.bug()});
    }
  }
  out.failure_ratio_upper_bound = bound_on(out.total());
  out.reaches_tensor_cores = std::ranges::any_of(node.subjects, [&](const SubjectName& name) {
    return name.kind() == SubjectName::Kind::check && gpu.work.subjects.at(name).selected &&
           name.code().reaches_main_tensor_cores(gpu.identity.architecture);
  });
}

InstructionReport instruction_report(const Row& row, const Total& total) {
  const WalkPosition position = value_or_zero(total.walked, row.name);
  InstructionReport out{row.name,
                        pipe_name(row),
                        results_per_sm(row, position.counted_steps()),
                        exposure_seconds(row, position.counted_steps()),
                        {laps(row, position)}};
  const WrongPlaces wrong = value_or_zero(total.evidence.by_instruction, row.name);
  if (wrong.lanes.empty()) return out;
  std::ranges::set_intersection(wrong.sms, total.evidence.named_sms, std::back_inserter(out.suspect_sms.emplace()));
  out.wrong_lanes = wrong.lanes;
  return out;
}

/// Those that the card has, of the selected checks.
void add_instructions(GpuReport& out, const GpuStatus& gpu) {
  for (const char* check : kRowCheckNames) {
    const auto subject = gpu.work.subjects.find({check});
    if (subject == gpu.work.subjects.end() || !subject->second.selected) continue;
    const Total& total = gpu.standing.total_of({check});
    for (const RowId id : rows_of(check, gpu.identity.architecture))
      out.instructions.push_back(instruction_report(row_of(id), total));
  }
  if (out.instructions.empty()) return;
  const InstructionReport& least =
      *std::ranges::min_element(out.instructions, {}, &InstructionReport::exposure_seconds);
  out.exposure_seconds = least.exposure_seconds;
  out.least_tried_instruction = least.name;
}

void add_coverage(GpuReport& out, const GpuStatus& gpu) {
  const Work& work = gpu.work;
  UnixTime last_tested = work.last_trial;
  for (const auto& [subject, total] : gpu.standing.totals)
    last_tested = std::max({last_tested, total.covered_at, total.tested_at});
  out.last_tested = Moment::unless_never(last_tested);
  out.last_pass = Moment::unless_never(gpu.last_pass);
  out.phase = work.phase;
  out.untested = gpu.untested;
  out.sms = work.sm_count;
  out.sms_covered = static_cast<uint32_t>(work.sms_seen.count());
  out.memory_covered_bytes = work.memory_bytes;
  out.capsules_not_run = work.capsules_not_run;
  out.voted_instead = work.voted_instead;
  out.faults_planted = work.planted;
}

void add_failures(GpuReport& out, const Standing& standing) {
  if (const std::optional<SuspectPeriod> period = suspect_period(standing)) {
    out.first_failure = Moment::unless_never(period->first_failure);
    out.suspect_since = Moment::unless_never(period->since.value_or(0));
  }
  if (const std::optional<Judgement> link = corrupt_link(standing)) out.corrupt_link = link->text;
  for (const auto& [open, time, run] : standing.all<Suspected>()) {
    if (open.kind == IncidentKind::link_mismatch) out.link_partners.insert(open.partners.begin(), open.partners.end());
  }
  for (const auto& [missed, time, run] : standing.all<Missed>()) {
    const Limit& limit = missed.limit;
    double lowest = limit.bounds_by_pair.empty() ? limit.bound : limit.bounds_by_pair.begin()->second;
    for (const auto& [pair, bound] : limit.bounds_by_pair) lowest = std::min(lowest, bound);
    out.missed_limits.push_back({{name_of(limit.kind)}, limit.name, lowest, {time}});
  }
  out.suspect_sms = standing.suspect_sms();
  out.wrong_tiles_by_sm = {standing.wrong_tiles_by_sm()};
  out.incident_count = standing.incident_count();
  out.incidents = standing.diagnosed_incidents();
}

void add_health(GpuReport& out, const GpuStatus& gpu) {
  const Health& health = gpu.health;
  out.telemetry = health.telemetry;
  if (const std::optional<double> ecc = health.telemetry.get(Reading::ecc_enabled))
    out.ecc_mode = *ecc > 0 ? "on" : "off";
  out.max_temperature_celsius = health.max_temperature;
  out.max_power_watts = health.max_power;
  std::vector<HealthWarning>& warnings = out.health_warnings.emplace();
  for (const auto& [code, text] : gpu.review.warnings) warnings.push_back({{name_of(code)}, text});
  out.readings_under_load = health.vitals.under_load();
}

Counters counters_of(const GpuStatus& gpu) {
  const Work& work = gpu.work;
  Counters counters{.is_unwatched = gpu.standing.is_blind(),
                    .is_slow = !gpu.review.slow_checks.empty(),
                    .seconds_by_activity = gpu.usage.seconds_by_activity,
                    .last_trial = work.last_trial,
                    .trial_seconds = work.trial_seconds,
                    .restarts = work.restarts,
                    .goldens_rebuilt = work.goldens_rebuilt,
                    .unconfirmed_mismatches = work.unconfirmed_mismatches,
                    .wrong_tiles_by_sm = work.wrong_tiles_by_sm,
                    .xids = gpu.health.xids};
  for (const auto& [name, subject] : work.subjects) {
    if (!name.is_check()) continue;
    counters.all_checks += subject.tally;
    counters.fresh_operations[name.kernel()] = subject.fresh_operations;
  }
  return counters;
}

void add_pictures(GpuReport& out, const GpuStatus& gpu) {
  std::set<uint32_t>& ids = out.sm_ids.emplace();
  for (uint32_t sm = 0; sm < kMaxSms; ++sm) {
    if (gpu.work.sms_seen[sm]) ids.insert(sm);
  }
  out.trace = gpu.health.trace.points();
  std::vector<Period>& tests = out.timeline.emplace().tests;
  for (const auto& [from, to] : gpu.work.tested) tests.push_back({{from}, {to}});
}

/// For the headline.
std::string short_reason(const GpuStatus& gpu) {
  if (gpu.judgement.reason == Reason::unresolved && corrupt_link(gpu.standing)) return "corrupt link";
  if (gpu.judgement.reason == Reason::unavailable && gpu.needs_drain)
    return corrupt_link(gpu.standing) ? "corrupt link" : name_of(Reason::needs_reset);
  if (!gpu.is_too_hot_to_test()) return gpu.judgement.reason_code();
  return fmt::format("too hot (limit {:.0f} C)", gpu.health.too_hot_from);
}

GpuReport gpu_report(const GpuStatus& gpu, const NodeStatus& node, Detail detail) {
  const GpuIdentity& id = gpu.identity;
  GpuReport out;
  out.gpu = id.index;
  out.uuid = id.uuid;
  out.model = id.model;
  out.serial = id.serial;
  out.pci = id.pci;
  out.vbios = id.vbios;
  out.part_number = id.part_number;
  out.short_reason = short_reason(gpu);
  out.drain = gpu.needs_drain;
  out.warnings = warnings_of(gpu);
  out.state = gpu.usage.activity;
  out.take(gpu.judgement);
  if (detail == Detail::verdicts) return out;
  out.holds = gpu.usage.holds;
  out.next_steps = next_steps(gpu, node);
  out.counters = {counters_of(gpu)};
  add_subjects(out, gpu, node, detail);
  add_instructions(out, gpu);
  add_coverage(out, gpu);
  add_failures(out, gpu.standing);
  add_health(out, gpu);
  if (detail == Detail::pictures) add_pictures(out, gpu);
  return out;
}

LinkReport link_report(const GpuStatus& from, const GpuStatus& to) {
  const Link link = from.links.to(to.identity.uuid);
  LinkReport out{link.tally(), from.identity.index, to.identity.index, link.state(), link.error, {}, {link.access}};
  for (const auto& [check, checked] : link.checks) {
    LinkCheckReport& entry = out.kernels[name_of(check)] = {checked.tally};
    if (checked.bytes_per_second.get() > 0) entry.bytes_per_second = checked.bytes_per_second.get();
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

void add_selection(Report& report, const NodeStatus& node) {
  const auto list = [&](bool is_selected, const std::string& check) {
    (is_selected ? report.selected_kernels : report.deselected_kernels).push_back(check);
  };
  for (const Kernel& kernel : all_kernels())
    list(std::ranges::count(node.subjects, SubjectName{kernel.name}) > 0, kernel.name);
  for (const LinkCheck check : kLinkChecks) list(std::ranges::count(node.link_checks, check) > 0, name_of(check));
  for (const SubjectName& name : node.subjects) {
    if (name.is_capsule() && name.is_check()) list(true, name.kernel());
  }
}

}  // namespace

std::string Mode::tag() const {
  std::vector<std::string> modes;
  if (simulated) modes.emplace_back("SIMULATED");
  if (injected) modes.emplace_back("INJECTED");
  return modes.empty() ? "" : " [" + join(modes) + "]";
}

void ReportedVerdict::take(const Judgement& judgement) {
  *this = {judgement.verdict(), {judgement.reason_code()}, judgement.text};
}

void TrialCounts::add(const Tally& total, const Tally& run) {
  trials += total.trials;
  failures += total.failures;
  run_trials += run.trials;
  run_failures += run.failures;
}

std::optional<Speed> CheckReport::speed() const {
  if (operations_per_second) return Speed{*operations_per_second, WorkUnit::operations};
  if (bytes_per_second) return Speed{*bytes_per_second, WorkUnit::bytes};
  return std::nullopt;
}

void Report::drop_pictures() {
  for (GpuReport& gpu : gpus) {
    gpu.sm_ids.reset();
    gpu.trace.reset();
    gpu.timeline.reset();
    for (SubjectReport& check : gpu.kernels) check.drop_pictures();
    for (SubjectReport& bug : gpu.reproducers) bug.drop_pictures();
  }
}

Report make_report(const NodeStatus& node, Detail detail) {
  Report report;
  report.host = node.host;
  report.started = {node.started};
  report.ended = {node.now};
  report.seconds = node.seconds_run;
  report.version = node.versions.gpusoak;
  report.build = node.versions.build;
  report.driver = node.versions.driver;
  report.seed = node.seed;
  report.drain = std::ranges::any_of(node.gpus, &GpuStatus::needs_drain);
  report.finished = node.is_finished;
  report.libraries = node.libraries;
  report.process = {{node.versions.cuda, node.save_error.empty(), !node.reload_error.empty()}};
  report.take(node.judgement);
  report.simulated = node.simulated;
  report.injected = node.injected;
  if (node.problem) report.problem = {{name_of(node.problem->cause)}, node.problem->text};
  for (const GpuStatus& gpu : node.gpus) report.gpus.push_back(gpu_report(gpu, node, detail));
  if (detail == Detail::verdicts) return report;
  report.node_gpus = node.node_gpus;
  report.next_steps = next_steps(node);
  add_selection(report, node);
  for (const auto& [from, to] : node.pairs()) report.links.push_back(link_report(from, to));
  report.warnings = {node.problem.value_or(Obstacle()).text, node.save_error, node.reload_error, left_out_text(node)};
  std::erase(report.warnings, "");
  return report;
}

}  // namespace gpusoak
