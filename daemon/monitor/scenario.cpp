#include "daemon/monitor/scenario.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/ledger/json.h"
#include "daemon/protocol/injection_text.h"
#include "daemon/support/files.h"

namespace gpusoak {

BOOST_DESCRIBE_STRUCT(Scene, (),
                      (absent, uuid, profile, model, vbios, start_error, readings, throttled, speed, peer_access,
                       peer_error, xids, processes, exclusive, lost, fabric_down, readings_error, processes_error,
                       inject))

namespace {

constexpr size_t kScenarioLimit = 1 << 20;

void check_keys(const char* what, const Json& object, const std::vector<std::string>& valid) {
  for (const auto& [key, value] : object.get<Json::object_t>()) {
    if (std::ranges::count(valid, key) == 0) throw UsageError(unknown_name(what, key, valid));
  }
}

Scene scene_of(const Json& object) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : Json(Scene()).get<Json::object_t>()) keys.push_back(key);
  check_keys("key", object, keys);
  check_keys("reading", object.value("readings", Json::object()), names_of<Reading>());
  auto scene = object.get<Scene>();
  if (scene.speed <= 0) throw UsageError("a speed must be above 0, and 1 is normal");
  if (scene.profile) profile_named(*scene.profile);
  if (scene.inject.empty()) return scene;
  if (const Injection injection = parse_injection(scene.inject); is_for_links(injection) || !injection.gpu.empty())
    throw UsageError("a slot's inject is for that slot's own checks, so it names no GPU and no link");
  return scene;
}

}  // namespace

Telemetry Scene::telemetry(const Profile& healthy) const {
  using enum Reading;
  Telemetry given = Json{{"readings", readings}};
  given.readings.insert(healthy.readings.begin(), healthy.readings.end());
  constexpr std::pair<Reading, Reading> kAtTheirRatings[] = {{pcie_width, pcie_max_width},
                                                             {pcie_generation, pcie_max_generation},
                                                             {nvlinks_up, nvlinks},
                                                             {power_limit_watts, default_power_limit_watts},
                                                             {sm_clock_hertz, max_sm_clock_hertz}};
  for (const auto& [reading, rating] : kAtTheirRatings) {
    if (const auto rated = given.get(rating)) given.readings.emplace(reading, *rated);
  }
  for (const Throttle throttle : every<Throttle>())
    given.throttled[throttle] = std::ranges::count(throttled, throttle) > 0;
  return given;
}

Scenario read_scenario(const std::string& path) {
  Scenario scenario;
  for (const auto& [index, scene] : parse_within_limits(read_file(path, kScenarioLimit)).get<Json::object_t>()) {
    if (index.empty() || index.find_first_not_of("0123456789") != std::string::npos)
      throw UsageError(unknown_name("key", index, {}) + "; the keys at the top are the indices of GPUs");
    scenario[index] = scene_of(scene);
  }
  return scenario;
}

}  // namespace gpusoak
