// The Prometheus families. The page is filled anew for each scrape, so a series that has no value is simply absent.
#include <algorithm>

#include "daemon/ledger/xids.h"
#include "daemon/report/renderings.h"
#include "metrics/page.h"

namespace gpusoak {
namespace {

constexpr std::pair<Reading, const char*> kReadings[] = {
    {Reading::temperature_celsius, "Temperature of the GPU's die."},
    {Reading::slowdown_temperature_celsius, "Temperature at which the card slows itself down."},
    {Reading::temperature_margin_celsius, "T.Limit: how much hotter the card may get before it throttles."},
    {Reading::power_watts, "Power that the card draws."},
    {Reading::power_limit_watts, "The card's enforced power limit."},
    {Reading::sm_clock_hertz, "SM clock."},
    {Reading::memory_clock_hertz, "Memory clock."},
    {Reading::utilization_ratio, "Share of the time in which a kernel of any process ran."},
    {Reading::memory_used_bytes, "Device memory that all processes hold."},
    {Reading::ecc_corrected_errors_total, "Corrected ECC errors in the card's life."},
    {Reading::ecc_uncorrectable_errors_total, "Uncorrectable ECC errors in the card's life."},
    {Reading::remapped_rows_correctable, "Memory rows remapped after correctable errors."},
    {Reading::remapped_rows_uncorrectable, "Memory rows remapped after uncorrectable errors."},
    {Reading::row_remap_pending, "1 while a row remap waits for a reset."},
    {Reading::row_remap_failed, "1 once a row remap has failed."},
    {Reading::page_retirement_pending, "1 while a memory page waits for a reset to be retired."},
    {Reading::sram_threshold_exceeded, "1 once uncorrectable SRAM errors have exceeded the driver's threshold."},
    {Reading::recovery_action,
     "What the driver asks for: 0 nothing, 1 a reset, 2 a reboot, 3 a stop of traffic between GPUs, 4 a drain and a "
     "reset."},
    {Reading::pcie_replays_total, "PCIe packets that had to be sent again."},
    {Reading::pcie_width, "Lanes of the PCIe link."},
    {Reading::pcie_max_width, "Lanes that both card and slot offer."},
    {Reading::pcie_generation, "Generation of the PCIe link. It falls while the card is idle."},
    {Reading::pcie_max_generation, "Generation that both card and slot offer."},
    {Reading::nvlinks, "NVLinks that the card has."},
    {Reading::nvlinks_up, "NVLinks that are active."},
    {Reading::nvlink_errors_total, "Recoveries and uncorrected errors of all of the card's NVLinks."},
    {Reading::nvlink_crc_errors_total, "CRC errors of all of the card's NVLinks."},
    {Reading::default_power_limit_watts, "The power limit that the card starts with."},
    {Reading::max_sm_clock_hertz, "The highest SM clock that the card is rated for."},
    {Reading::max_operating_temperature_celsius, "Temperature above which the driver lowers the clocks."},
    {Reading::memory_temperature_celsius, "Temperature of the card's memory."},
    {Reading::max_memory_temperature_celsius, "The highest temperature that the memory is rated for."},
    {Reading::ecc_enabled, "1 while ECC is on."},
    {Reading::peak_fp32_operations_per_second, "FP32 speed that follows from the card's cores and its highest clock."},
    {Reading::peak_memory_bytes_per_second, "Memory bandwidth that follows from the card's bus and its highest clock."},
    {Reading::unrepairable_memory, "1 once the driver has found memory that it can't repair."},
    {Reading::repair_pending, "1 while the repair of a memory channel or of a cluster of SMs waits for a reset."},
    {Reading::fabric_state, "Registration with the NVSwitch fabric: 1 not started, 2 in progress, 3 completed."},
    {Reading::fabric_error, "The NVML error with which that registration completed, or 0."},
    {Reading::fabric_health_mask, "The fabric's health mask, as NVML defines it."},
    {Reading::nvlink_replays_total, "Packets that the card's NVLinks had to send again."},
    {Reading::retired_pages, "Memory pages that have been retired, on cards before Ampere."},
    {Reading::inforom_corrupt, "1 if the card's InfoROM is corrupt."},
};

const char* flag(bool value) { return value ? "true" : "false"; }

void add_check(MetricsPage& page, const CheckReport& check, const Counters& counters) {
  const Labels labels{{"kernel", check.kernel}};
  page.add({"trials_total", "Trials of a check."}, check.run_trials, labels);
  page.add({"failures_total", "Trials of a check that gave a wrong result."}, check.run_failures, labels);
  page.add({"fresh_operations_total", "Compared results of a check, from operands that their SM had not seen before."},
           counters.fresh_operations.at(check.kernel), labels);
  if (check.failure_ratio_upper_bound) {
    page.add({"failure_ratio", "Failures over trials of a check since the last clear."}, check.total().ratio(), labels);
    page.add({"failure_ratio_upper_bound", "Exact one-sided 95% bound on that ratio."},
             *check.failure_ratio_upper_bound, labels);
  }
  const std::optional<Speed> speed = check.speed();
  if (!speed) return;
  page.add(speed->unit == WorkUnit::bytes
               ? Family{"throughput_bytes_per_second", "Speed of a heavy check, comparison included."}
               : Family{"throughput_operations_per_second", "Speed of a heavy check, comparison included."},
           speed->per_second, labels);
}

/// For sites that drop the series of each check.
void add_sums(MetricsPage& page, const GpuReport& gpu) {
  const Tally& sum = gpu.counters.value.all_checks;
  std::optional<double> worst;
  for (const CheckReport& check : gpu.kernels) {
    if (check.trials > 0) worst = std::max(worst.value_or(0), check.total().ratio());
  }
  page.add({"gpu_trials_total", "Trials of all checks."}, sum.trials);
  page.add({"gpu_failures_total", "Trials of all checks that gave a wrong result."}, sum.failures);
  if (worst) page.add({"gpu_worst_failure_ratio", "The highest failure ratio of any check."}, *worst);
}

void add_reproducer(MetricsPage& page, const ReproducerReport& reproducer) {
  Labels labels{{"kernel", reproducer.kernel}, {"bug", reproducer.bug}};
  const Tally total = reproducer.total();
  if (total.trials > 0) {
    page.add({"reproducer_failure_ratio", "Failures over trials of a known bug since the last clear."}, total.ratio(),
             labels);
  }
  for (const uint32_t occupancy : kOccupancyClasses) {
    labels["blocks_per_sm"] = std::to_string(occupancy);
    const Tally tally = value_or_zero(reproducer.by_blocks_per_sm.or_default(), occupancy);
    page.add({"reproducer_trials_total", "Trials of a known bug."}, tally.trials, labels);
    page.add({"reproducer_failures_total", "Trials in which a known bug showed. Healthy GPUs have these."},
             tally.failures, labels);
  }
}

void add_standing(MetricsPage& page, const GpuReport& gpu) {
  const Counters& counters = gpu.counters.value;
  page.add({"gpu_failed", "1 while the verdict is fail."}, gpu.verdict == Verdict::fail);
  page.add({"drain", "1 while the GPU is unfit for jobs, whoever is to blame."}, gpu.drain);
  for (const Reason reason : every<Reason>()) {
    if (reason == Reason::none) continue;
    page.add(Judgement{reason}.verdict() == Verdict::fail
                 ? Family{"gpu_failed_reason", "1 while the verdict is fail for this reason."}
                 : Family{"gpu_inconclusive", "1 while the verdict is inconclusive for this reason."},
             gpu.reason_code == reason, {{"reason", name_of(reason)}});
  }
  for (const WarningCode code : every<WarningCode>()) {
    const auto is_it = [&](const HealthWarning& warning) { return warning.code == code; };
    page.add({"health_warning", "1 while the card has this health warning."},
             std::ranges::any_of(gpu.health_warnings.or_default(), is_it), {{"code", name_of(code)}});
  }
  page.add({"gpu_unwatched", "1 while the card's health or its processes can't be read, whatever its verdict."},
           counters.is_unwatched);
  for (const Activity activity : every<Activity>()) {
    const Labels labels{{"state", name_of(activity)}};
    page.add({"gpu_state", "1 for what gpusoak is doing with the GPU."}, gpu.state == activity, labels);
    page.add({"gpu_state_seconds_total", "Time spent in each state."},
             value_or_zero(counters.seconds_by_activity, activity), labels);
  }
  page.add({"gpu_slow", "1 while a heavy check is over 10% slower than on the node's other GPUs of this model."},
           counters.is_slow);
  page.add({"last_trial_timestamp_seconds", "When a trial last ended, or 0."}, counters.last_trial);
  page.add({"last_pass_timestamp_seconds", "Since when every selected check has covered the GPU, or 0."},
           gpu.last_pass.value_or(Moment()).time);
  if (gpu.first_failure)
    page.add({"first_failure_timestamp_seconds", "When a GPU that has failed first did so."}, gpu.first_failure->time);
  page.add({"busy_seconds_total", "Time that the GPU spent on trials."}, counters.trial_seconds);
  page.add({"sms", "SMs of the GPU."}, gpu.sms);
  page.add({"sms_covered", "SMs that have computed a compared tile."}, gpu.sms_covered);
  page.add({"memory_covered_bytes", "Device memory that the memory check has gone through."}, gpu.memory_covered_bytes);
}

void add_exposure(MetricsPage& page, const GpuReport& gpu) {
  std::map<std::string, double> least;
  for (const InstructionReport& instruction : gpu.instructions) {
    double& seconds = least.try_emplace(instruction.pipe, instruction.exposure_seconds).first->second;
    seconds = std::min(seconds, instruction.exposure_seconds);
  }
  for (const auto& [pipe, seconds] : least) {
    page.add(
        {"exposure_seconds", "Seconds of training that would have tried this pipe's least tried instruction as hard."},
        seconds, {{"pipe", pipe}});
  }
}

void add_events(MetricsPage& page, const GpuReport& gpu) {
  const Counters& counters = gpu.counters.value;
  for (const Restart reason : every<Restart>()) {
    page.add({"worker_restarts_total", "Workers that had to be replaced."}, value_or_zero(counters.restarts, reason),
             {{"reason", name_of(reason)}});
  }
  page.add({"goldens_rebuilt_total", "Cached goldens that were damaged or outdated."}, counters.goldens_rebuilt);
  page.add({"unconfirmed_mismatches_total", "Mismatches that the host or a second vote didn't confirm."},
           counters.unconfirmed_mismatches);
  for (const auto& [sm, count] : counters.wrong_tiles_by_sm) {
    page.add({"sm_failures_total", "Wrong tiles of checks, by the SM that computed them."}, count,
             {{"sm", std::to_string(sm)}});
  }
  for (const uint32_t sm : gpu.suspect_sms)
    page.add({"suspect_sm", "1 for each SM that the stored evidence names."}, 1, {{"sm", std::to_string(sm)}});
  // A counter that first appears at 1 has no rate.
  std::map<uint32_t, uint64_t> xids = counters.xids;
  for (uint32_t number = 1; number <= kLastKnownXid; ++number) {
    if (find_xid(number).bears_on_verdict()) xids.try_emplace(number, 0);
  }
  for (const auto& [xid, count] : xids) {
    page.add({"xids_total", "Xid errors, whichever process caused them."}, count, {{"xid", std::to_string(xid)}});
  }
}

void add_link(MetricsPage& page, const LinkReport& link) {
  Labels labels{{"peer", std::to_string(link.to)}};
  if (link.access.value == PeerAccess::unknown || link.access.value == PeerAccess::none) return;
  page.add({"link_unavailable", "1 while peer access to this receiver should work and fails to start."},
           link.access.value == PeerAccess::broken, labels);
  for (const auto& [check, checked] : link.kernels) {
    labels["kernel"] = check;
    page.add({"link_trials_total", "Trials of a link check, from this GPU to its peer."}, checked.trials, labels);
    page.add({"link_failures_total", "Trials of a link check in which a wrong word arrived."}, checked.failures,
             labels);
    if (!checked.bytes_per_second) continue;
    page.add({"link_bandwidth_bytes_per_second", "Speed of a link check with this pair alone, comparison included."},
             *checked.bytes_per_second, labels);
  }
}

void add_telemetry(MetricsPage& page, const Telemetry& telemetry) {
  for (const auto& [reading, help] : kReadings) {
    if (const auto value = telemetry.get(reading)) page.add({name_of(reading), help}, *value);
  }
  for (const auto& [reason, active] : telemetry.throttled) {
    page.add({"throttled", "1 while this holds the clocks down."}, active, {{"reason", name_of(reason)}});
  }
}

}  // namespace

std::string report_metrics(const Report& report) {
  MetricsPage page;
  const ProcessFacts& process = report.process.value;
  const auto with_mode = [&](Labels labels) {
    labels.insert({{"simulated", flag(report.simulated)}, {"injected", flag(report.injected)}});
    return labels;
  };
  page.add({"build_info", "This binary and how it was started."}, 1,
           with_mode({{"version", report.version}, {"build", report.build}, {"cuda", process.cuda}}));
  if (report.problem) {
    page.add({"node_problem", "1 while GPUs can't be found or are too few."}, 1,
             {{"cause", report.problem->cause.name}});
  }
  for (const GpuReport& gpu : report.gpus) {
    page.set_common_labels({{"gpu", std::to_string(gpu.gpu)}, {"UUID", gpu.uuid}});
    page.add({"gpu_info", "Which card this is."}, 1,
             with_mode({{"model", gpu.model},
                        {"serial", gpu.serial},
                        {"pci", gpu.pci},
                        {"driver", report.driver},
                        {"version", report.version}}));
    page.add({"state_saved", "0 while the GPU's totals and verdict can't be written to disk."}, process.is_state_saved);
    page.add({"config_reload_failed", "1 while the last reload was refused and the old config is in force."},
             process.has_refused_reload);
    for (const CheckReport& check : gpu.kernels) add_check(page, check, gpu.counters.value);
    for (const ReproducerReport& reproducer : gpu.reproducers) add_reproducer(page, reproducer);
    add_sums(page, gpu);
    add_standing(page, gpu);
    add_exposure(page, gpu);
    add_events(page, gpu);
    add_telemetry(page, gpu.telemetry);
    for (const LinkReport& link : report.links) {
      if (link.from == gpu.gpu) add_link(page, link);
    }
  }
  return page.text();
}

}  // namespace gpusoak
