#include "daemon/supervisor/watcher.h"

#include <algorithm>

#include "daemon/health/models.h"
#include "daemon/ledger/xids.h"

namespace gpusoak {
namespace {

constexpr const char* kFallenOffTheBus = "the driver says that the card has fallen off the bus";
/// NVML can take seconds while many processes start on a large node.
constexpr double kSilentSeconds = 10;
constexpr double kErrorSeconds = 3;
/// The driver sets its recovery action just after the Xid. If it asks for none this much later, none is needed.
constexpr double kRecoverySeconds = 60;

/// Load stops at the limit, and resumes a few degrees below it.
bool should_cool(const Telemetry& telemetry, double limit, bool is_cooling) {
  constexpr double kHysteresis = 5;
  const std::optional<double> temperature = telemetry.get(Reading::temperature_celsius);
  return temperature && limit > 0 && (is_cooling ? *temperature > limit - kHysteresis : *temperature >= limit);
}

std::optional<std::string> trouble_with(const Signal& signal, double expected_from, double seconds_run) {
  const double age = seconds_run - std::max(expected_from, signal.heard_at.value_or(0));
  if (!signal.error.empty() && age > kErrorSeconds) return signal.error;
  if (age > kSilentSeconds) return "NVML has stopped answering";
  return std::nullopt;
}

bool is_under_load(const Gpu& gpu) {
  return gpu.usage.activity == Activity::testing &&
         gpu.health.telemetry.get(Reading::utilization_ratio).value_or(1) >= 0.5;
}

/// A reset leaves no line in the log. But a card that answers is back on the bus, and after an Xid that bears on the
/// verdict the driver keeps asking for a reset until it has had one.
bool has_been_reset(const LoggedXid& logged, const Observation& seen, UnixTime now) {
  const Xid xid = find_xid(logged.number);
  if (logged.is_of_an_earlier_driver) return true;
  if (now - logged.time <= kRecoverySeconds) return false;
  if (xid.action == XidAction::lost) return !seen.lost;
  return xid.bears_on_verdict() && seen.telemetry.get(Reading::recovery_action) == 0 &&
         !seen.telemetry.is_raised(Reading::row_remap_pending);
}

bool is_good(const Signal& signal) { return signal.heard_at && signal.error.empty(); }

}  // namespace

void Watcher::take(const CardChanges& changes) {
  for (const Gpu* const gpu : changes.arrived)
    records_.at(gpu->uuid()).watch = {.expected_from = recorder_.seconds_run()};
  for (const Gpu* const gpu : changes.lost) lose(*gpu, kFallenOffTheBus);
  for (const Gpu* const gpu : changes.vanished)
    investigator_.note_disturbance(gpu->uuid(), gpu->name() + " vanished from the node");
  for (const auto& [uuid, gpu] : cards_.all()) {
    if (!gpu.present) {
      records_.at(uuid).health.telemetry = {};
      continue;
    }
    for (const auto& [request, time, run] : gpu.standing.settled_as(Resolution::needs_reset)) {
      if (request.boot != recorder_.origin().boot) recorder_.lift(gpu, request, "the reboot has reset it");
    }
  }
}

void Watcher::take(const Survey& survey) {
  for (const auto& [uuid, reported] : survey.gpus) {
    if (!cards_.all().contains(uuid)) continue;
    Observation seen = reported;
    seen.telemetry = as_built(cards_.at(uuid).identity().model, std::move(seen.telemetry));
    observe(cards_.at(uuid), seen);
  }
}

void Watcher::take(const Census& census) {
  for (const auto& [uuid, processes] : census.gpus) {
    if (!cards_.all().contains(uuid)) continue;
    WatchState& watch = records_.at(uuid).watch;
    watch.census.error = processes.error;
    watch.processes = processes.error.empty() ? std::optional(processes.count) : std::nullopt;
    if (!watch.processes) continue;
    watch.census.heard_at = recorder_.seconds_run();
    watch.users = processes.users;
  }
}

void Watcher::note_gap() {
  constexpr const char* kWhy = "the process that watches it had to be replaced";
  for (const Gpu* const gpu : cards_.selected()) {
    if (!gpu->is_usable() || gpu->standing.is_blind()) continue;
    recorder_.append(*gpu, Blind{kWhy});
    recorder_.append(*gpu, Blind{kWhy, true});
  }
}

void Watcher::observe(const Gpu& gpu, const Observation& seen) {
  auto& [watch, health] = records_.at(gpu.uuid());
  watch.survey.error = seen.error;
  // A reading that is missing because of an error must not look like one that is fine.
  if (seen.error.empty() && !seen.lost) {
    watch.survey.heard_at = recorder_.seconds_run();
    note_changes(gpu, health.telemetry, seen.telemetry);
    health.add(seen.telemetry, recorder_.seconds_run());
    health.vitals.add(seen.telemetry, is_under_load(gpu), recorder_.seconds_run(),
                      policy_.has_end() ? Vitals::Memory::whole_run : Vitals::Memory::recent);
    health.reports_xids = seen.reports_xids;
  }
  for (const uint32_t xid : seen.xids) take_xid(gpu, xid, seen.telemetry);
  take_logged_xids(gpu, seen);
  if (seen.lost && (!watch.lost || (gpu.selected && !gpu.standing.has_failed()))) lose(gpu, kFallenOffTheBus);
  watch.lost = seen.lost;
  if (!gpu.selected) return;

  take_alarms(gpu, seen.telemetry);
  const double limit =
      config_.max_temperature.value_or(health.telemetry.get(Reading::slowdown_temperature_celsius).value_or(0));
  const bool cooling = should_cool(health.telemetry, limit, watch.cooling);
  if (cooling) health.too_hot_from = limit;
  if (cooling != watch.cooling)
    recorder_.warn(gpu, cooling ? "it is too hot, so testing pauses" : "it has cooled, so testing goes on");
  if (cooling && !watch.cooling) recorder_.note(gpu, "too_hot", "it was too hot, so testing paused");
  watch.cooling = cooling;
}

void Watcher::note_changes(const Gpu& gpu, const Telemetry& before, const Telemetry& now) {
  const auto corrected_before = before.get(Reading::ecc_corrected_errors_total);
  const auto corrected = now.get(Reading::ecc_corrected_errors_total);
  if (corrected_before && corrected && *corrected > *corrected_before)
    recorder_.note(gpu, "ecc_corrected",
                   fmt::format("corrected ECC errors rose from {} to {}", *corrected_before, *corrected));
  for (const auto& [throttle, is_on] : now.throttled) {
    // A card at its power cap is working as it should.
    if (is_on && throttle != Throttle::power_cap)
      recorder_.note(gpu, fmt::format("throttled_{}", name_of(throttle)), "its clocks were held down");
  }
}

void Watcher::lose(const Gpu& gpu, const std::string& text) {
  investigator_.note_disturbance(gpu.uuid(), gpu.name() + " fell off the bus");
  if (gpu.selected && !gpu.found.nameless)
    investigator_.conclude(gpu, IncidentKind::lost, {}, Resolution::convicted, text);
}

void Watcher::take_logged_xids(const Gpu& gpu, const Observation& seen) {
  if (seen.logged_xids.empty() || !gpu.selected) return;
  const std::string& boot = recorder_.origin().boot;
  const auto read = gpu.standing.latest<LogRead>();
  const UnixTime cleared_at = gpu.standing.latest<Cleared>().value_or(EntryOf<Cleared>()).time;
  std::optional<uint64_t> latest;
  for (const LoggedXid& logged : seen.logged_xids) {
    const Xid xid = find_xid(logged.number);
    const bool is_known = read && read->fact.boot == boot && logged.sequence <= read->fact.sequence;
    if (is_known || !xid.is_about_the_card()) continue;
    latest = logged.sequence;
    if (!logged.was_unheard || logged.time <= cleared_at) continue;
    const std::string when = " at " + iso_time(logged.time);
    if (has_been_reset(logged, seen, recorder_.now())) {
      recorder_.note(gpu, fmt::format("xid_{}", xid.number),
                     fmt::format("the driver reported {}{}, and the GPU has been reset since", xid.text(), when));
    } else {
      take_xid(gpu, xid.number, seen.telemetry, when);
    }
  }
  if (latest) recorder_.append(gpu, LogRead{boot, *latest});
}

void Watcher::take_xid(const Gpu& gpu, uint32_t number, const Telemetry& telemetry, const std::string& when) {
  const Xid xid = find_xid(number);
  const std::string text = "the driver reported " + xid.text() + when;
  ++records_.at(gpu.uuid()).health.xids[number];
  recorder_.note(gpu, fmt::format("xid_{}", number), text + xid.advice());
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
    case XidAction::warn:
      return records_.at(gpu.uuid()).health.vitals.add_xid(number, recorder_.seconds_run());
    case XidAction::application:
      return recorder_.warn(gpu, text + ", which is usually the fault of the program that raised it");
    default:
      return;
  }
}

void Watcher::take_alarms(const Gpu& gpu, const Telemetry& telemetry) {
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
  if (telemetry.is_raised(Reading::unrepairable_memory) && !gpu.standing.has_failed())
    fail(IncidentKind::worn, "the driver has found memory that it can't repair");

  if (telemetry.get(Reading::recovery_action) != 0) return;
  for (const auto& [request, time, run] : gpu.standing.settled_as(Resolution::needs_reset)) {
    // A burn-in that has met the request can't pass, and this process may not be the only one.
    const bool may_be_in_burn_in =
        run == recorder_.origin().run ? policy_.has_end() : recorder_.ledger().sharing().has_company;
    if (recorder_.now() - time > kRecoverySeconds && !may_be_in_burn_in)
      recorder_.lift(gpu, request, "the driver asks for no reset any more");
  }
}

void Watcher::keep_watch() {
  for (const auto& [uuid, gpu] : cards_.all()) keep_watch(gpu);
}

void Watcher::keep_watch(const Gpu& gpu) {
  auto& [watch, health] = records_.at(gpu.uuid());
  if (trouble_with(watch.survey, 0, recorder_.seconds_run())) health.telemetry = {};
  if (!gpu.is_usable() || watch.lost) {
    watch.expected_from = recorder_.seconds_run();
    return;
  }
  std::optional<std::string> trouble = trouble_with(watch.survey, watch.expected_from, recorder_.seconds_run());
  if (!trouble) trouble = trouble_with(watch.census, watch.expected_from, recorder_.seconds_run());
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
