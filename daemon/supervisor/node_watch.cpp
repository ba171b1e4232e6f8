// What the driver says about a card, and what it means when the driver says nothing.
#include <algorithm>

#include "daemon/ledger/xids.h"
#include "daemon/supervisor/node.h"

namespace gpusoak {
namespace {

/// NVML can take seconds while many processes start on a large node.
constexpr double kSilentSeconds = 10;
constexpr double kErrorSeconds = 3;
/// The driver sets its recovery action just after the Xid. If it asks for none this much later, none is needed.
constexpr double kRecoverySeconds = 60;

/// Load stops at the limit, and resumes a few degrees below it.
bool should_cool(const Health& health, bool is_cooling) {
  constexpr double kHysteresis = 5;
  const std::optional<double> temperature = health.telemetry.get(Reading::temperature_celsius);
  const std::optional<double>& limit = health.too_hot_from;
  return temperature && limit && (is_cooling ? *temperature > *limit - kHysteresis : *temperature >= *limit);
}

std::optional<std::string> trouble_with(const Signal& signal, double expected_from, double seconds_run) {
  const double age = seconds_run - std::max(expected_from, signal.heard_at.value_or(0));
  if (!signal.error.empty() && age > kErrorSeconds) return signal.error;
  if (age > kSilentSeconds) return "NVML has stopped answering";
  return std::nullopt;
}

bool is_under_load(const Gpu& gpu) {
  return gpu.work.activity == Activity::testing &&
         gpu.health.telemetry.get(Reading::utilization_ratio).value_or(1) >= 0.5;
}

bool is_good(const Signal& signal) { return signal.heard_at && signal.error.empty(); }

}  // namespace

void Node::take_survey(const Survey& survey) {
  for (const auto& [uuid, seen] : survey.gpus) {
    if (gpus_.contains(uuid)) observe(gpus_.at(uuid), seen);
  }
  decide();
}

void Node::take_census(const Census& census) {
  for (const auto& [uuid, processes] : census.gpus) {
    if (!gpus_.contains(uuid)) continue;
    WatchState& watch = gpus_.at(uuid).watch;
    watch.census.error = processes.error;
    watch.processes = processes.error.empty() ? std::optional(processes.count) : std::nullopt;
    if (watch.processes) watch.census.heard_at = seconds_run();
  }
}

void Node::note_gap_in_watch() {
  constexpr const char* kWhy = "the process that watches it had to be replaced";
  for (const Gpu* const gpu : gpus()) {
    if (!gpu->is_usable() || gpu->standing.is_blind()) continue;
    recorder_.append(*gpu, Blind{kWhy});
    recorder_.append(*gpu, Blind{kWhy, true});
  }
}

void Node::observe(Gpu& gpu, const Observation& seen) {
  WatchState& watch = gpu.watch;
  watch.survey.error = seen.error;
  // A reading that is missing because of an error must not look like one that is fine.
  if (seen.error.empty() && !seen.lost) {
    watch.survey.heard_at = seconds_run();
    gpu.health.add(seen.telemetry, seconds_run());
    gpu.health.vitals.add(seen.telemetry, is_under_load(gpu), seconds_run(),
                          is_burn_in() ? Vitals::Memory::whole_run : Vitals::Memory::recent);
    gpu.health.reports_xids = seen.reports_xids;
  }
  for (const uint32_t xid : seen.xids) take_xid(gpu, xid, seen.telemetry);
  if (seen.lost && (!watch.lost || (gpu.selected && !gpu.standing.has_failed()))) lose(gpu, kFallenOffTheBus);
  watch.lost = seen.lost;
  if (!gpu.selected) return;

  take_alarms(gpu, seen.telemetry);
  gpu.health.too_hot_from = config_.max_temperature ? config_.max_temperature
                                                    : gpu.health.telemetry.get(Reading::slowdown_temperature_celsius);
  const bool cooling = should_cool(gpu.health, watch.cooling);
  if (cooling != watch.cooling)
    recorder_.warn(gpu, cooling ? "it is too hot, so testing pauses" : "it has cooled, so testing goes on");
  watch.cooling = cooling;
}

void Node::lose(const Gpu& gpu, const std::string& text) {
  investigator_.note_disturbance(gpu.uuid(), gpu.name() + " fell off the bus");
  if (gpu.selected && !gpu.found.nameless)
    investigator_.conclude(gpu, IncidentKind::lost, {}, Resolution::convicted, text);
}

void Node::take_xid(Gpu& gpu, uint32_t number, const Telemetry& telemetry) {
  const Xid xid = find_xid(number);
  const std::string text = "the driver reported " + xid.text();
  ++gpu.health.xids[number];
  if (xid.action == XidAction::lost) return lose(gpu, text);
  // Where the recovery action can be read, the reading says more than the news that it has changed.
  if (!gpu.selected || (number == kRecoveryActionXid && telemetry.get(Reading::recovery_action))) return;
  switch (xid.action) {
    case XidAction::fail:
      return investigator_.conclude(gpu, IncidentKind::xid, {}, Resolution::convicted, text);
    case XidAction::link:
      return investigator_.link_error(gpu, text);
    case XidAction::needs_reset:
      return investigator_.conclude(gpu, IncidentKind::xid, {}, Resolution::needs_reset,
                                    text + ", which calls for a reset of the GPU");
    case XidAction::application:
      return recorder_.warn(gpu, text + ", which is usually the fault of the program that raised it");
    default:
      return recorder_.warn(gpu, text + ", which doesn't fail the GPU by itself");
  }
}

void Node::take_alarms(const Gpu& gpu, const Telemetry& telemetry) {
  const auto fail = [&](IncidentKind kind, const std::string& text) {
    investigator_.conclude(gpu, kind, {}, Resolution::convicted, text);
  };
  if (const auto errors = telemetry.get(Reading::ecc_uncorrectable_errors_total)) {
    const auto baseline = gpu.standing.latest<EccBaseline>();
    if (baseline && *errors > baseline->fact.errors)
      fail(IncidentKind::ecc,
           fmt::format("uncorrectable ECC errors rose from {} to {}", baseline->fact.errors, *errors));
    if (!baseline || *errors != baseline->fact.errors) recorder_.append(gpu, EccBaseline{*errors});
  }
  if (telemetry.is_raised(Reading::row_remap_failed) && !gpu.standing.has_failed())
    fail(IncidentKind::remap_failed, "a memory row remap has failed");
  if (telemetry.is_raised(Reading::sram_threshold_exceeded) && !gpu.standing.has_failed())
    fail(IncidentKind::worn, "uncorrectable SRAM errors have exceeded the driver's threshold for replacing the card");

  if (telemetry.get(Reading::recovery_action) != 0) return;
  for (const auto& [request, time, run] : gpu.standing.settled_as(Resolution::needs_reset)) {
    const bool in_this_burn_in = is_burn_in() && run == recorder_.origin().run;
    if (recorder_.now() - time > kRecoverySeconds && !in_this_burn_in)
      recorder_.lift(gpu, request, "the driver asks for no reset any more");
  }
}

void Node::keep_watch(Gpu& gpu) {
  WatchState& watch = gpu.watch;
  if (trouble_with(watch.survey, 0, seconds_run())) gpu.health.telemetry = {};
  if (!gpu.is_usable() || watch.lost) {
    watch.expected_from = seconds_run();
    return;
  }
  std::optional<std::string> trouble = trouble_with(watch.survey, watch.expected_from, seconds_run());
  if (!trouble) trouble = trouble_with(watch.census, watch.expected_from, seconds_run());
  if (!gpu.standing.is_blind()) {
    if (trouble) recorder_.append(gpu, Blind{*trouble});
    return;
  }
  if (trouble || !is_good(watch.survey) || !is_good(watch.census)) return;
  // The spell belongs to the run in which it began.
  const EntryOf<Blind> spell = gpu.standing.latest<Blind>().value_or(EntryOf<Blind>());
  recorder_.ledger().append({recorder_.now(), gpu.uuid(), spell.run, Blind{spell.fact.why, true}});
  log::info("{}: its health can be read again", gpu.name());
}

}  // namespace gpusoak
