#include "daemon/health/symptoms.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace gpusoak {
namespace {

using enum Reading;
using Text = std::optional<std::string>;

// Within Rises::kWindowSeconds. The first is DCGM's limit for a test, which even the slowest link is allowed.
constexpr double kAllowedPcieReplays = 80;
constexpr double kMostCorrectedErrors = 100;
constexpr double kMostRemappedRows = 1;
constexpr double kMostCrcErrorsPerSecond = 100;

// In a card's life, as in DCGM's health watch.
constexpr double kWornRetiredPages = 63;
constexpr double kWornRemappedRows = 512;

/// Of the highest clock. At its power limit, a small card can honestly fall to a third.
constexpr double kLeastClockShare = 0.5;
constexpr double kLeastCappedClockShare = 0.25;

struct Shortfall {
  double value;
  double rating;
};

std::optional<Shortfall> below(const Telemetry& now, Reading reading, Reading rating, double share = 1) {
  const auto value = now.get(reading);
  const auto rated = now.get(rating);
  if (!value || !rated || *value >= share * *rated) return std::nullopt;
  return Shortfall{*value, *rated};
}

bool is_throttled(const Telemetry& now, Throttle throttle) {
  const auto found = now.throttled.find(throttle);
  return found != now.throttled.end() && found->second;
}

Text narrow_pcie(const Telemetry& now, const Rises& /*rises*/) {
  const auto width = below(now, pcie_width, pcie_max_width);
  if (!width) return std::nullopt;
  return fmt::format(
      "its PCIe link runs at x{} under load, and card and slot offer x{}; reseat the card and check its riser",
      width->value, width->rating);
}

Text slow_pcie_generation(const Telemetry& now, const Rises& /*rises*/) {
  const auto generation = below(now, pcie_generation, pcie_max_generation);
  if (!generation) return std::nullopt;
  return fmt::format(
      "its PCIe link runs at generation {} under load, and card and slot offer {}; check the riser and the BIOS "
      "settings",
      generation->value, generation->rating);
}

/// PCIe allows one wrong bit in 10^12. A lane of generation 3 carries 8 Gbit/s, and each later one twice as much.
Text many_pcie_replays(const Telemetry& now, const Rises& rises) {
  const double bits_per_second =
      now.get(pcie_max_width).value_or(0) * 8e9 * std::exp2(now.get(pcie_max_generation).value_or(0) - 3);
  const double rise = rises.of(pcie_replays_total);
  if (rise <= std::max(kAllowedPcieReplays, bits_per_second * Rises::kWindowSeconds * 1e-12)) return std::nullopt;
  return fmt::format("{:.0f} PCIe packets had to be sent again within 10 minutes; reseat the card and check its riser",
                     rise);
}

/// A card that is alone in a virtual machine, or has no bridge, has no link up at all.
Text nvlinks_down(const Telemetry& now, const Rises& /*rises*/) {
  const auto links = below(now, nvlinks_up, nvlinks);
  if (!links || links->value == 0) return std::nullopt;
  return fmt::format(
      "only {} of its {} NVLinks are up; see nvidia-smi nvlink --status, and check the baseboard or the bridges",
      links->value, links->rating);
}

Text many_nvlink_errors(const Telemetry& /*now*/, const Rises& rises) {
  const double serious = rises.of(nvlink_errors_total);
  const double corrected = std::max(rises.of(nvlink_crc_errors_total), rises.of(nvlink_replays_total));
  if (serious == 0 && corrected <= kMostCrcErrorsPerSecond * std::max(1.0, rises.seconds())) return std::nullopt;
  return fmt::format(
      "its NVLinks had {:.0f} errors that weren't corrected and {:.0f} CRC errors or replays within 10 minutes; see "
      "nvidia-smi nvlink "
      "--errorcounters, and check the baseboard or the bridges",
      serious, corrected);
}

/// The fields of the mask are nvml.h's NVML_GPU_FABRIC_HEALTH_MASK_*. In each, 0 means that it isn't supported.
std::vector<std::string> fabric_troubles(const Telemetry& now) {
  constexpr double kNotStarted = 1;
  constexpr double kInProgress = 2;
  constexpr const char* kFlags[] = {"its bandwidth is degraded", "a route is being recovered", "a route is unhealthy",
                                    "it is recovering from a timeout"};
  std::vector<std::string> troubles;
  if (now.get(fabric_state) == kNotStarted) troubles.emplace_back("its registration hasn't begun");
  if (now.get(fabric_state) == kInProgress) troubles.emplace_back("its registration hasn't ended");
  if (const double error = now.get(fabric_error).value_or(0); error > 0)
    troubles.push_back(fmt::format("its registration ended with NVML error {:.0f}", error));
  auto mask = static_cast<uint32_t>(now.get(fabric_health_mask).value_or(0));
  for (const char* const flag : kFlags) {
    if ((mask & 3) == 1) troubles.emplace_back(flag);
    mask >>= 2;
  }
  if ((mask & 0xf) > 1) troubles.emplace_back("it is configured wrongly");
  return troubles;
}

Text unhealthy_fabric(const Telemetry& now, const Rises& /*rises*/) {
  const std::vector<std::string> troubles = fabric_troubles(now);
  if (troubles.empty()) return std::nullopt;
  return fmt::format("on the NVSwitch fabric, {}; see nvidia-smi -q, and check Fabric Manager",
                     join(troubles, " and "));
}

Text low_power_limit(const Telemetry& now, const Rises& /*rises*/) {
  const auto limit = below(now, power_limit_watts, default_power_limit_watts, 0.995);
  if (!limit) return std::nullopt;
  return fmt::format(
      "its power limit is {:.0f} W, and the default is {:.0f} W; check nvidia-smi -pl and the BMC's power cap",
      limit->value, limit->rating);
}

/// The driver raises the general flag for a power brake too.
Text slowed_by_hardware(const Telemetry& now, const Rises& /*rises*/) {
  const bool general = is_throttled(now, Throttle::hardware_slowdown) && !is_throttled(now, Throttle::power_brake);
  if (!general && !is_throttled(now, Throttle::hardware_thermal)) return std::nullopt;
  return "a hardware slowdown has cut its clocks; check the cooling and the power supply";
}

Text braked(const Telemetry& now, const Rises& /*rises*/) {
  if (!is_throttled(now, Throttle::power_brake)) return std::nullopt;
  return "the server's power brake has cut its clocks; check the power supplies and their cables";
}

Text slow_clock(const Telemetry& now, const Rises& /*rises*/) {
  const double share = is_throttled(now, Throttle::power_cap) ? kLeastCappedClockShare : kLeastClockShare;
  const auto clock = below(now, sm_clock_hertz, max_sm_clock_hertz, share);
  if (!clock) return std::nullopt;
  return fmt::format(
      "its clock was {:.0f} MHz under load, and it is rated for {:.0f} MHz; check the cooling, the power and locked "
      "clocks",
      clock->value / 1e6, clock->rating / 1e6);
}

Text hot(const Telemetry& now, const Rises& /*rises*/) {
  const auto temperature = now.get(temperature_celsius);
  if (!temperature) return std::nullopt;
  std::optional<double> limit = now.get(max_operating_temperature_celsius);
  if (const auto margin = now.get(temperature_margin_celsius); margin && !limit) limit = *temperature + *margin;
  if (const auto slowdown = now.get(slowdown_temperature_celsius))
    limit = std::min(*slowdown, limit.value_or(*slowdown));
  if (limit && *temperature >= *limit)
    return fmt::format("it was too hot: {:.0f} C, and its limit is {:.0f} C; check the airflow and the heat sink",
                       *temperature, *limit);
  if (!is_throttled(now, Throttle::software_thermal)) return std::nullopt;
  return fmt::format("the driver lowered its clocks because of heat, at {:.0f} C; check the airflow and the heat sink",
                     *temperature);
}

Text hot_memory(const Telemetry& now, const Rises& /*rises*/) {
  const auto temperature = now.get(memory_temperature_celsius);
  const auto limit = now.get(max_memory_temperature_celsius);
  if (!temperature || !limit || *temperature < *limit) return std::nullopt;
  return fmt::format("its memory was too hot: {:.0f} C, and the limit is {:.0f} C; check the airflow and the heat sink",
                     *temperature, *limit);
}

Text many_corrected_errors(const Telemetry& /*now*/, const Rises& rises) {
  const double rise = rises.of(ecc_corrected_errors_total);
  if (rise <= kMostCorrectedErrors) return std::nullopt;
  return fmt::format(
      "ECC corrected {:.0f} errors within 10 minutes; see nvidia-smi -q -d ECC, and plan to replace the card", rise);
}

Text many_remapped_rows(const Telemetry& now, const Rises& rises) {
  if (now.get(retired_pages) >= kWornRetiredPages || now.get(remapped_rows_uncorrectable) >= kWornRemappedRows)
    return "it has used up its spare memory; see nvidia-smi -q -d ROW_REMAPPER,PAGE_RETIREMENT, and replace the card";
  const double rise = rises.of(remapped_rows_correctable) + rises.of(remapped_rows_uncorrectable);
  if (rise <= kMostRemappedRows) return std::nullopt;
  return fmt::format(
      "{:.0f} memory rows were remapped within 10 minutes; see nvidia-smi -q -d ROW_REMAPPER, and plan to replace the "
      "card",
      rise);
}

Text past_uncorrectable_errors(const Telemetry& now, const Rises& /*rises*/) {
  const double errors = now.get(ecc_uncorrectable_errors_total).value_or(0);
  if (errors == 0) return std::nullopt;
  return fmt::format(
      "it has had {:.0f} uncorrectable ECC errors in its life; see nvidia-smi -q -d ECC, and return it if it is new",
      errors);
}

Text without_ecc(const Telemetry& now, const Rises& /*rises*/) {
  if (now.get(ecc_enabled) != 0) return std::nullopt;
  return "ECC is off, so memory errors go uncorrected; turn it on with nvidia-smi -e 1 and reboot";
}

Text corrupt_inforom(const Telemetry& now, const Rises& /*rises*/) {
  if (!now.is_raised(inforom_corrupt)) return std::nullopt;
  return "its InfoROM, which holds its record of bad memory, is corrupt; ask the vendor to flash it again";
}

constexpr Symptom kSymptoms[] = {
    {.code = WarningCode::pcie_width, .look = narrow_pcie, .needs_load = true, .flickers = true},
    {.code = WarningCode::pcie_generation, .look = slow_pcie_generation, .needs_load = true, .flickers = true},
    {.code = WarningCode::pcie_replays, .look = many_pcie_replays, .is_event = true},
    {.code = WarningCode::nvlink_down, .look = nvlinks_down},
    {.code = WarningCode::nvlink_errors, .look = many_nvlink_errors, .is_event = true},
    {.code = WarningCode::fabric, .look = unhealthy_fabric},
    {.code = WarningCode::power_limit, .look = low_power_limit},
    {.code = WarningCode::hardware_slowdown, .look = slowed_by_hardware, .flickers = true, .is_event = true},
    {.code = WarningCode::power_brake, .look = braked, .is_event = true},
    {.code = WarningCode::low_clock, .look = slow_clock, .needs_load = true, .flickers = true, .is_event = true},
    {.code = WarningCode::too_hot, .look = hot, .flickers = true, .is_event = true},
    {.code = WarningCode::memory_too_hot, .look = hot_memory, .is_event = true},
    {.code = WarningCode::corrected_ecc, .look = many_corrected_errors, .is_event = true},
    {.code = WarningCode::remapped_rows, .look = many_remapped_rows, .is_event = true},
    {.code = WarningCode::uncorrectable_ecc, .look = past_uncorrectable_errors},
    {.code = WarningCode::ecc_off, .look = without_ecc},
    {.code = WarningCode::inforom, .look = corrupt_inforom},
};

}  // namespace

std::span<const Symptom> symptoms() { return kSymptoms; }

}  // namespace gpusoak
