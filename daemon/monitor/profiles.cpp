#include "daemon/monitor/profiles.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/support/exit.h"

namespace gpusoak {
namespace {

/// The ratings are from NVIDIA's data sheets. The speeds are plausible, and no measurements.
struct Model {
  const char* name;
  const char* model;
  int architecture;
  double pcie_generation;
  double pcie_lanes;  ///< in use, of 16
  double nvlinks;     ///< that the driver lists
  double nvlinks_up;
  double watts;
  double megahertz;
  double peak_fp32;
  double peak_memory;
  SimulatedSpeeds speeds;
};

// clang-format off
constexpr Model kModels[] = {
    {"", "Simulated GPU", 90, 5, 16, 18, 18, 700, 1980, 66.9e12, 3.35e12, {}},
    {"a100", "NVIDIA A100-SXM4-80GB", 80, 4, 16, 12, 12, 400, 1410, 19.5e12, 2.04e12, {18e12, 270e12, 1.75e12, 22e9, 238e9}},
    {"l40s", "NVIDIA L40S", 89, 4, 16, 0, 0, 350, 2520, 91.6e12, 0.864e12, {50e12, 230e12, 0.7e12, 22e9, 21e9}},
    {"h100", "NVIDIA H100 80GB HBM3", 90, 5, 16, 18, 18, 700, 1980, 66.9e12, 3.35e12, {}},
    {"h100-pcie", "NVIDIA H100 PCIe", 90, 5, 16, 18, 12, 350, 1755, 51.2e12, 2.04e12, {38e12, 430e12, 1.8e12, 45e9, 250e9}},
    {"h100-nvl", "NVIDIA H100 NVL", 90, 5, 16, 18, 12, 400, 1785, 60.3e12, 3.94e12, {45e12, 480e12, 3.4e12, 45e9, 250e9}},
    {"h200", "NVIDIA H200", 90, 5, 16, 18, 18, 700, 1980, 66.9e12, 4.81e12, {62e12, 670e12, 4.4e12, 45e9, 370e9}},
    {"b200", "NVIDIA B200", 100, 5, 16, 18, 18, 1000, 1965, 74.4e12, 7.67e12, {68e12, 1400e12, 6.8e12, 45e9, 750e9}},
    {"gb200", "NVIDIA GB200", 100, 4, 1, 18, 18, 1200, 2062, 80.2e12, 7.93e12, {74e12, 1600e12, 7e12, 190e9, 750e9}},
    {"rtx-pro-6000", "NVIDIA RTX PRO 6000 Blackwell Server Edition", 120, 5, 16, 0, 0, 600, 2430, 117e12, 1.6e12, {80e12, 400e12, 1.4e12, 45e9, 42e9}},
};
// clang-format on

}  // namespace

Profile profile_named(const std::string& name) {
  using enum Reading;
  const auto* const found = std::ranges::find(kModels, name, &Model::name);
  if (found == std::end(kModels)) {
    std::vector<std::string> names;
    for (const Model& model : std::span(kModels).subspan(1)) names.emplace_back(model.name);
    throw UsageError(fmt::format("{}; the profiles are {}", unknown_name("profile", name, {}), join(names)));
  }
  Profile profile{found->model,
                  found->architecture,
                  {{pcie_max_width, 16},
                   {pcie_max_generation, found->pcie_generation},
                   {default_power_limit_watts, found->watts},
                   {max_sm_clock_hertz, found->megahertz * 1e6},
                   {max_operating_temperature_celsius, 87},
                   {max_memory_temperature_celsius, 95},
                   {ecc_enabled, 1},
                   {peak_fp32_operations_per_second, found->peak_fp32},
                   {peak_memory_bytes_per_second, found->peak_memory}},
                  found->speeds};
  // What is left out is at its rating, also where a scenario changes that.
  if (found->pcie_lanes < 16) profile.readings[pcie_width] = found->pcie_lanes;
  if (found->nvlinks > 0) profile.readings[nvlinks] = found->nvlinks;
  if (found->nvlinks_up < found->nvlinks) profile.readings[nvlinks_up] = found->nvlinks_up;
  return profile;
}

}  // namespace gpusoak
