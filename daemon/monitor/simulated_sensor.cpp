// Simulated GPUs. Their scenario is read again at every survey.
#include <fmt/core.h>

#include <sstream>

#include "daemon/monitor/scenario.h"
#include "daemon/monitor/sensor.h"
#include "daemon/protocol/injection_text.h"

namespace gpusoak {
namespace {

/// As for CUDA, the list names cards by index or by the start of a UUID.
bool is_hidden(const GpuIdentity& id) {
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr) return false;
  std::istringstream list(visible);
  for (std::string name; std::getline(list, name, ',');) {
    if (name == std::to_string(id.index) || (!name.empty() && id.uuid.starts_with(name))) return false;
  }
  return true;
}

class SimulatedSensor final : public Sensor {
 public:
  explicit SimulatedSensor(Watch watch) : watch_(std::move(watch)) {}

  Inventory inventory() override {
    Inventory found{.driver = "simulated"};
    try {
      if (!watch_.scenario.empty()) scenes_ = read_scenario(watch_.scenario);
    } catch (const std::exception& error) {
      return {.problem = Obstacle{Cause::bad_scenario, fmt::format("{}: {}", watch_.scenario, error.what())}};
    }
    for (int slot = 0; slot < static_cast<int>(watch_.simulate); ++slot) {
      const Scene& scene = scenes_[std::to_string(slot)];
      if (scene.absent) continue;
      const Profile profile = profile_of(scene);
      const GpuIdentity id{slot,
                           scene.uuid.empty() ? fmt::format("SIM-00000000-0000-0000-0000-{:012}", slot) : scene.uuid,
                           scene.model.value_or(profile.model),
                           fmt::format("SIM{:06}", slot),
                           fmt::format("00000000:{:02X}:00.0", slot + 1),
                           profile.architecture,
                           scene.vbios,
                           "SIM-PART"};
      found.gpus.push_back(
          {.identity = id,
           .obstacle = is_hidden(id) ? std::optional(hidden_by_environment()) : std::nullopt,
           .exclusive = scene.exclusive,
           .simulated = SimulatedGpu{scene.speed, scene.peer_access, scene.peer_error, scene.start_error,
                                     scene.fabric_down, profile.architecture, profile.speeds}});
      if (!scene.inject.empty()) found.gpus.back().defect = parse_injection(scene.inject);
    }
    if (found.gpus.empty()) found.problem = {Cause::no_gpu, "no GPU: the scenario leaves none"};
    gpus_ = found.gpus;
    return found;
  }

  Survey survey(bool /*thorough*/) override {
    Survey survey;
    for (const FoundGpu& gpu : gpus_) {
      const Scene& scene = scenes_[std::to_string(gpu.identity.index)];
      Observation& seen = survey.gpus[gpu.identity.uuid];
      seen = {.telemetry = scene.telemetry(profile_of(scene)), .lost = scene.lost, .error = scene.readings_error};
      for (size_t& raised = raised_[gpu.identity.uuid]; raised < scene.xids.size();)
        seen.xids.push_back(scene.xids[raised++]);
    }
    return survey;
  }

  std::map<std::string, Processes> processes() override {
    std::map<std::string, Processes> all;
    for (const FoundGpu& gpu : inventory().gpus) {
      const Scene& scene = scenes_[std::to_string(gpu.identity.index)];
      Processes& found = all[gpu.identity.uuid] = {.error = scene.processes_error};
      for (const std::string& name : scene.processes) found.all.push_back({name});
    }
    return all;
  }

 private:
  Profile profile_of(const Scene& scene) const { return profile_named(scene.profile.value_or(watch_.profile)); }

  Watch watch_;
  Scenario scenes_;
  std::vector<FoundGpu> gpus_;
  std::map<std::string, size_t> raised_;
};

}  // namespace

std::unique_ptr<Sensor> make_simulated_sensor(const Watch& watch) { return std::make_unique<SimulatedSensor>(watch); }

}  // namespace gpusoak
