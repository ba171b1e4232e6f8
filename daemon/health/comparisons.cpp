#include "daemon/health/comparisons.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace gpusoak {
namespace {

using Cards = std::vector<const CardMeasurements*>;

/// Of the peak. A card with less power than this can't hold its top clock under FP32 load.
constexpr double kUnlimitedWatts = 400;
constexpr double kLeastFp32Share = 0.6;
constexpr double kLeastLimitedFp32Share = 0.3;
constexpr double kLeastMemoryShare = 0.55;
constexpr double kLeastPcieShare = 0.25;

/// The back row of an air-cooled baseboard runs 10 to 15 degrees hotter than the front.
constexpr double kMostExtraCelsius = 20;
constexpr double kWarmedUpSeconds = 300;

Cards neighbours_of(const CardMeasurements& card, std::span<const CardMeasurements> all) {
  Cards others;
  for (const CardMeasurements& other : all) {
    if (&other != &card && other.identity.model == card.identity.model) others.push_back(&other);
  }
  return others;
}

/// One way. From generation 3 on, a lane carries about 1 GB/s and doubles with each.
std::optional<double> pcie_peak(const Telemetry& telemetry) {
  const auto width = telemetry.get(Reading::pcie_max_width);
  const auto generation = telemetry.get(Reading::pcie_max_generation);
  if (!width || !generation) return std::nullopt;
  return *width * 0.985e9 * std::exp2(*generation - 3);
}

void compare_with_peaks(const CardMeasurements& card, HealthWarnings& warnings) {
  const auto compare = [&](WarningCode code, const char* check, std::optional<double> peak, double least_share,
                           const char* advice) {
    const auto speed = card.speeds.find(check);
    if (speed == card.speeds.end() || !peak || speed->second >= least_share * *peak) return;
    warnings[code] = fmt::format("its {} check reaches only {:.0f}% of the card's peak, and {:.0f}% is expected; {}",
                                 check, 100 * speed->second / *peak, 100 * least_share, advice);
  };
  const Telemetry& ratings = card.latest;
  const bool is_limited = ratings.get(Reading::default_power_limit_watts).value_or(0) < kUnlimitedWatts;
  compare(WarningCode::slow_fp32, "fp32", ratings.get(Reading::peak_fp32_operations_per_second),
          is_limited ? kLeastLimitedFp32Share : kLeastFp32Share, "check its clocks, power and cooling");
  compare(WarningCode::slow_memory, "memory", ratings.get(Reading::peak_memory_bytes_per_second), kLeastMemoryShare,
          "check its memory's clock and temperature");
  if (!card.has_near_memory) return;
  compare(WarningCode::slow_pcie, "pcie", pcie_peak(ratings), kLeastPcieShare,
          "check its slot, the IOMMU's settings and the host's memory");
}

void compare_nvlinks(const CardMeasurements& card, const Cards& others, HealthWarnings& warnings) {
  if (card.latest.readings.empty()) return;
  const double own = card.latest.get(Reading::nvlinks_up).value_or(0);
  double most = 0;
  for (const CardMeasurements* other : others)
    most = std::max(most, other->latest.get(Reading::nvlinks_up).value_or(0));
  if (own >= most) return;
  warnings[WarningCode::nvlink_fewer] = fmt::format(
      "it has {} NVLinks up, and another card of the node has {}; see nvidia-smi nvlink --status, and check the "
      "baseboard or the bridges",
      own, most);
}

/// Only with cards that have had about as long to warm up.
void compare_temperatures(const CardMeasurements& card, const Cards& others, HealthWarnings& warnings) {
  const auto own = card.under_load.find(Reading::temperature_celsius);
  std::vector<double> peaks;
  for (const CardMeasurements* other : others) {
    const auto theirs = other->under_load.find(Reading::temperature_celsius);
    const bool is_warm = other->seconds_under_load >= std::min(0.8 * card.seconds_under_load, kWarmedUpSeconds);
    if (theirs != other->under_load.end() && is_warm) peaks.push_back(theirs->second.highest);
  }
  if (own == card.under_load.end() || peaks.empty() || own->second.highest <= median(peaks) + kMostExtraCelsius) return;
  warnings[WarningCode::hotter_than_neighbours] = fmt::format(
      "it reached {:.0f} C under load, and the node's other cards about {:.0f} C; check its heat sink and its airflow",
      own->second.highest, median(peaks));
}

/// Where no version is the commonest, every card gets the warning.
void compare_vbios(const CardMeasurements& card, const Cards& others, HealthWarnings& warnings) {
  const std::string& own = card.identity.vbios;
  std::map<std::string, int> counts{{own, 1}};
  for (const CardMeasurements* other : others) ++counts[other->identity.vbios];
  for (const auto& [version, count] : counts) {
    if (version == own || version.empty() || own.empty() || count < counts.at(own)) continue;
    warnings[WarningCode::vbios_differs] = fmt::format(
        "its VBIOS is {}, and other cards of the node have {}; ask the vendor which is right, and update the firmware",
        own, version);
  }
}

}  // namespace

HealthWarnings compare_card(const CardMeasurements& card, std::span<const CardMeasurements> all) {
  const Cards others = neighbours_of(card, all);
  HealthWarnings warnings;
  compare_with_peaks(card, warnings);
  compare_nvlinks(card, others, warnings);
  compare_temperatures(card, others, warnings);
  compare_vbios(card, others, warnings);
  return warnings;
}

std::vector<std::string> slower_than_neighbours(const CardMeasurements& card, std::span<const CardMeasurements> all) {
  const Cards others = neighbours_of(card, all);
  std::vector<std::string> slow;
  for (const auto& [check, speed] : card.speeds) {
    std::vector<double> theirs;
    for (const CardMeasurements* other : others) {
      if (other->speeds.contains(check)) theirs.push_back(other->speeds.at(check));
    }
    if (!theirs.empty() && speed < 0.9 * median(theirs)) slow.push_back(check);
  }
  return slow;
}

}  // namespace gpusoak
