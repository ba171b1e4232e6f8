// Real GPUs, through NVML. Its indices are nvidia-smi's, whatever CUDA_VISIBLE_DEVICES says.
#include <fmt/format.h>

#include <algorithm>

#include "daemon/monitor/kernel_log.h"
#include "daemon/monitor/nvml_card.h"
#include "kernels/core/build.h"

namespace gpusoak {
namespace {

constexpr int kCudaNoDevice = 100;
constexpr int kCudaInvalidDevice = 101;
constexpr int kCudaSystemNotReady = 802;
constexpr int kMostEventsPerSurvey = 100;

struct Visibility {
  std::optional<std::set<std::string>> uuids = {};  ///< nothing if all are visible
  std::optional<Obstacle> problem = {};
};

Obstacle missing_cuda(const DriverLibrary& cuda) {
  return {Cause::no_cuda,
          fmt::format("the driver's CUDA library can't be loaded ({}); install it, or give the container "
                      "the compute capability",
                      cuda.error())};
}

/// Only the CUDA driver knows which cards the numbers in CUDA_VISIBLE_DEVICES mean. Asking it creates no context.
Visibility ask_cuda_what_is_visible() {
  if (std::getenv("CUDA_VISIBLE_DEVICES") == nullptr) return {};
  const DriverLibrary cuda("libcuda.so.1");
  if (!cuda.loaded()) return {.problem = missing_cuda(cuda)};
  std::set<std::string> uuids;
  const int status = cuda.call("cuInit", 0U);
  if (status == kCudaNoDevice || status == kCudaInvalidDevice) return {uuids};
  if (status == kCudaSystemNotReady)
    return {.problem = Obstacle{Cause::cuda_not_ready, fmt::format("CUDA isn't ready (error 802); {}", kFabricAdvice)}};
  if (status != 0)
    return {.problem = Obstacle{Cause::cuda_not_ready, fmt::format("CUDA can't start (error {})", status)}};
  const int count = cuda.get<int>("cuDeviceGetCount").value_or(0);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    char uuid[16] = {};
    if (cuda.call("cuDeviceGet", &device, ordinal) == 0 && cuda.call("cuDeviceGetUuid", &uuid, device) == 0)
      uuids.insert(uuid_text(uuid));
  }
  return {uuids};
}

class NvmlSensor final : public Sensor {
 public:
  NvmlSensor() : started_(nvml_.call("nvmlInit_v2")) {
    if (started_ == nvml::kSuccess) visible_ = ask_cuda_what_is_visible();
  }

  Inventory inventory() override {
    if (started_ != nvml::kSuccess) {
      return {.problem = Obstacle{
                  Cause::no_driver,
                  fmt::format("no NVIDIA driver: {}", nvml_.loaded() ? nvml_.error_text(started_) : nvml_.error())}};
    }
    driver_ = nvml_.text("nvmlSystemGetDriverVersion");
    Inventory found{.driver = driver_};
    found.problem = cuda_problem(found.driver);
    if (found.problem) return found;
    unsigned count = 0;
    const nvml::Status status = nvml_.call("nvmlDeviceGetCount_v2", &count);
    if (status != nvml::kSuccess) {
      found.problem = {Cause::no_answer, nvml_.failure_text("nvmlDeviceGetCount_v2", status)};
    } else if (count == 0) {
      found.problem = {Cause::no_gpu, fmt::format("no GPU: driver {} is loaded and finds none", found.driver)};
    } else {
      found.gpus = find_cards(count);
    }
    return found;
  }

  Survey survey(bool thorough) override {
    std::vector<nvml::Event> events;
    const std::string event_error = read_events(events);
    Survey survey;
    for (auto& [uuid, card] : cards_) {
      const auto is_its_own = [&, handle = card.handle()](const nvml::Event& event) { return event.device == handle; };
      Observation& seen = survey.gpus[uuid] = card.observe(thorough || std::ranges::any_of(events, is_its_own));
      if (seen.error.empty()) seen.error = event_error;
      for (const nvml::Event& event : events) {
        if (is_its_own(event)) add_event(event, seen);
      }
      add_logged_xids(card, seen);
    }
    return survey;
  }

  std::map<std::string, Processes> processes() override {
    std::map<std::string, Processes> all;
    for (auto& [uuid, card] : cards_) all[uuid] = card.processes(driver_);
    return all;
  }

 private:
  std::optional<Obstacle> cuda_problem(const std::string& driver) const {
    const std::optional<int> offered = nvml_.get<int>("nvmlSystemGetCudaDriverVersion_v2");
    if (!offered) {
      const DriverLibrary cuda("libcuda.so.1");
      return cuda.loaded() ? visible_.problem : missing_cuda(cuda);
    }
    // A driver runs programs of any toolkit with the same or an earlier major version.
    if (*offered / 1000 >= cuda_version() / 1000) return visible_.problem;
    return Obstacle{Cause::driver_too_old,
                    fmt::format("driver {} is too old: it runs CUDA {}.{}, and this build needs {}.0", driver,
                                *offered / 1000, *offered % 1000 / 10, cuda_version() / 1000)};
  }

  /// Cards are known by UUID, since their indices close up when one goes.
  std::vector<FoundGpu> find_cards(unsigned count) {
    std::vector<FoundGpu> found;
    for (unsigned index = 0; index < count; ++index) found.push_back(describe(index));
    const auto is_found = [&](const std::string& uuid) {
      return std::ranges::any_of(found, [&](const FoundGpu& gpu) { return gpu.identity.uuid == uuid; });
    };
    for (FoundGpu& gpu : found) {
      for (const auto& [uuid, card] : cards_) {
        if (!gpu.nameless || card.identity().index != gpu.identity.index || is_found(uuid)) continue;
        gpu.identity = card.identity();
        gpu.nameless = false;
      }
    }
    // One that has left the list is asked once more, to tell a card that fell off the bus from one that was removed.
    for (auto& [uuid, card] : cards_) {
      if (!is_found(uuid) && !card.is_lost()) card.observe(false);
    }
    std::erase_if(cards_, [&](const auto& entry) { return !is_found(entry.first) && !entry.second.is_lost(); });
    return found;
  }

  FoundGpu describe(unsigned index) {
    nvml::Device handle = nullptr;
    char uuid[nvml::kTextBytes] = {};
    int major = 0;
    int minor = 0;
    nvml::Status status = nvml_.call("nvmlDeviceGetHandleByIndex_v2", index, &handle);
    if (status == nvml::kSuccess) status = nvml_.call("nvmlDeviceGetUUID", handle, +uuid, nvml::kTextBytes - 1);
    if (status == nvml::kSuccess) status = nvml_.call("nvmlDeviceGetCudaComputeCapability", handle, &major, &minor);
    if (status != nvml::kSuccess) {
      return {.identity = {static_cast<int>(index), fmt::format("unknown-{}", index)},
              .obstacle = Obstacle{Cause::unreachable, "NVML can't reach it: " + nvml_.error_text(status)},
              .nameless = true,
              .lost = status == nvml::kGpuIsLost};
    }
    const auto pci = nvml_.get<nvml::PciInfo>("nvmlDeviceGetPciInfo_v3", handle);
    const GpuIdentity id{static_cast<int>(index),
                         uuid,
                         nvml_.text("nvmlDeviceGetName", handle),
                         nvml_.text("nvmlDeviceGetSerial", handle),
                         pci ? pci->id : "",
                         major * 10 + minor,
                         nvml_.text("nvmlDeviceGetVbiosVersion", handle),
                         nvml_.text("nvmlDeviceGetBoardPartNumber", handle)};
    cards_.try_emplace(id.uuid, nvml_, handle, id).first->second.move_to(handle, id);
    return {.identity = id,
            .obstacle = obstacle(handle, id),
            .exclusive = nvml_.get<int>("nvmlDeviceGetComputeMode", handle) == nvml::kComputeExclusive};
  }

  std::optional<Obstacle> obstacle(nvml::Device handle, const GpuIdentity& id) const {
    if (visible_.uuids && !visible_.uuids->contains(id.uuid)) return hidden_by_environment();
    if (unsigned mode = 0; nvml_.get<unsigned>("nvmlDeviceGetMigMode", handle, &mode) && mode == nvml::kMigEnabled)
      return Obstacle{Cause::mig, "MIG mode is on, and gpusoak tests whole GPUs only"};
    if (!has_code_for(id.architecture)) {
      return Obstacle{Cause::unsupported_architecture,
                      fmt::format("unsupported architecture sm_{}: this build has code for sm_{}; "
                                  "deploy/set-up builds for all that its compiler knows",
                                  id.architecture, fmt::join(built_architectures(), ", sm_"))};
    }
    if (nvml_.get<int>("nvmlDeviceGetComputeMode", handle) == nvml::kComputeProhibited)
      return Obstacle{Cause::compute_prohibited, "its compute mode is 'prohibited'"};
    return std::nullopt;
  }

  /// Returns why events can't be had. The next call then starts again with a new set.
  std::string read_events(std::vector<nvml::Event>& events) {
    nvml::Status status = events_ == nullptr ? nvml_.call("nvmlEventSetCreate", &events_) : nvml::kSuccess;
    if (status != nvml::kSuccess && !is_not_offered(status)) return nvml_.failure_text("nvmlEventSetCreate", status);
    for (auto& [uuid, card] : cards_) card.subscribe(events_);
    for (int i = 0; i < kMostEventsPerSurvey && status == nvml::kSuccess; ++i) {
      nvml::Event event{};
      status = nvml_.call("nvmlEventSetWait_v2", events_, &event, 0U);
      if (status == nvml::kSuccess) events.push_back(event);
    }
    if (status == nvml::kSuccess || status == nvml::kTimeout || is_not_offered(status)) return "";
    nvml_.call("nvmlEventSetFree", events_);
    events_ = nullptr;
    for (auto& [uuid, card] : cards_) card.forget_subscription();
    return nvml_.failure_text("nvmlEventSetWait_v2", status);
  }

  /// A card that can't be read keeps them for later, since only its readings tell whether it has been reset.
  void add_logged_xids(const NvmlCard& card, Observation& seen) {
    const std::string& uuid = card.identity().uuid;
    if (!seen.error.empty()) {
      heard_.erase(uuid);
      return;
    }
    seen.logged_xids = log_.take(card.identity().pci);
    for (LoggedXid& xid : seen.logged_xids)
      xid.was_unheard = !heard_.contains(uuid) && std::ranges::count(seen.xids, xid.number) == 0;
    if (seen.reports_xids) heard_.insert(uuid);
  }

  /// The kernel module sends "GPU unavailable" with the Xid that caused it, such as 79 or 119. NVML may drop that
  /// number.
  static void add_event(const nvml::Event& event, Observation& seen) {
    const auto xid = static_cast<uint32_t>(event.data);
    if (event.type == nvml::kXidEvent) seen.xids.push_back(xid);
    if (event.type != nvml::kUnavailableEvent) return;
    if (xid == 0) seen.lost = true;
    if (xid != 0 && std::ranges::count(seen.xids, xid) == 0) seen.xids.push_back(xid);
  }

  Nvml nvml_;
  nvml::Status started_;
  std::string driver_;
  Visibility visible_;
  nvml::EventSet events_ = nullptr;
  KernelLog log_{"/dev/kmsg"};
  std::set<std::string> heard_;            ///< the UUIDs of the cards whose Xids NVML has told since the last survey
  std::map<std::string, NvmlCard> cards_;  ///< by UUID
};

}  // namespace

std::unique_ptr<Sensor> make_nvml_sensor() { return std::make_unique<NvmlSensor>(); }

}  // namespace gpusoak
