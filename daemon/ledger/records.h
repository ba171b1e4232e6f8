// The plain values that every part of the daemon speaks of: cards, checks, readings and verdicts.
#pragma once

#include <map>

#include "daemon/ledger/subject.h"
#include "daemon/support/names.h"
#include "daemon/support/text.h"
#include "metrics/statistics.h"

namespace gpusoak {

struct GpuIdentity {
  int index = 0;  ///< as nvidia-smi shows it
  std::string uuid = {};
  std::string model = {};
  std::string serial = {};
  std::string pci = {};
  int architecture = 0;
  std::string vbios = {};
  std::string part_number = {};

  bool operator==(const GpuIdentity&) const = default;
};

BOOST_DEFINE_ENUM_CLASS(Reading, temperature_celsius, slowdown_temperature_celsius, temperature_margin_celsius,
                        power_watts, power_limit_watts, sm_clock_hertz, memory_clock_hertz, utilization_ratio,
                        memory_used_bytes, ecc_corrected_errors_total, ecc_uncorrectable_errors_total,
                        sram_threshold_exceeded, remapped_rows_correctable, remapped_rows_uncorrectable,
                        row_remap_pending, row_remap_failed, page_retirement_pending, recovery_action,
                        pcie_replays_total, pcie_width, pcie_max_width, pcie_generation, pcie_max_generation, nvlinks,
                        nvlinks_up, nvlink_errors_total, nvlink_crc_errors_total, default_power_limit_watts,
                        max_sm_clock_hertz, max_operating_temperature_celsius, memory_temperature_celsius,
                        max_memory_temperature_celsius, ecc_enabled, peak_fp32_operations_per_second,
                        peak_memory_bytes_per_second, unrepairable_memory, repair_pending, fabric_state, fabric_error,
                        fabric_health_mask, nvlink_replays_total, retired_pages, inforom_corrupt)

BOOST_DEFINE_ENUM_CLASS(Throttle, power_cap, hardware_slowdown, software_thermal, hardware_thermal, power_brake)

/// What NVML reads. A reading that a card doesn't offer is absent.
struct Telemetry {
  std::map<Reading, double> readings = {};
  std::map<Throttle, bool> throttled = {};

  std::optional<double> get(Reading reading) const {
    const auto found = readings.find(reading);
    return found == readings.end() ? std::nullopt : std::optional(found->second);
  }
  bool is_raised(Reading flag) const { return get(flag).value_or(0) > 0; }
};

BOOST_DEFINE_ENUM_CLASS(LimitKind, strict, at_least, at_most, baseline)

/// What the user demands of a card. A baseline gives one of these for each speed that it has.
struct Limit {
  LimitKind kind = LimitKind::strict;
  std::string name = {};  ///< of a check, a link check or a reading
  double bound = 0;
  std::map<std::string, double> bounds_by_pair = {};  ///< of a baseline's links, as "2-5"

  /// A limit takes the place of an earlier one with the same key.
  std::string key() const { return std::string(name_of(kind)) + " " + name; }
};

/// The options of a run that say how it tests, by name. A flag has no value.
using TestOptions = std::map<std::string, std::vector<std::string>>;

/// In rising order of precedence.
BOOST_DEFINE_ENUM_CLASS(Verdict, pass, inconclusive, fail)

/// Those from `untested` on are inconclusive, and those before it fail. docs/verdicts.md explains each.
BOOST_DEFINE_ENUM_CLASS(Reason, none, mismatch, crash, hang, xid, ecc, remap_failed, lost, worn, link_mismatch,
                        below_spec, untested, busy, unavailable, hung, missing, remap_pending, state_lost,
                        software_suspected, needs_reset, unwatched, unresolved)

struct Judgement {
  Reason reason = Reason::untested;
  std::string text = {};

  Verdict verdict() const {
    if (reason == Reason::none) return Verdict::pass;
    return reason < Reason::untested ? Verdict::fail : Verdict::inconclusive;
  }
  /// Empty for a pass.
  const char* reason_code() const { return reason == Reason::none ? "" : name_of(reason); }
};

BOOST_DEFINE_ENUM_CLASS(Activity, testing, yielded, paused, cooling, unavailable)

}  // namespace gpusoak
