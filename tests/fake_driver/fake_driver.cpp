// Stands in for libnvidia-ml.so.1 and libcuda.so.1, as described by the JSON file that FAKE_DRIVER names. It can't run
// kernels, so a worker on it fails to start. It lacks most readings, as some cards do.
//
// A card's "errors" give the status of single readings, and its "error" that of all. Its "events" are pairs of type and
// data, each delivered once if that type is registered.
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <span>
#include <sstream>

#include "daemon/monitor/nvml_api.h"

namespace {

using namespace gpusoak::nvml;
using Json = nlohmann::json;
using Handle = uintptr_t;  // the card's number, plus 1

constexpr int kDriverNotLoaded = 9;

Json description() { return Json::parse(std::ifstream(std::getenv("FAKE_DRIVER"))); }
Json card(Handle handle) { return description().at("gpus").at(handle - 1); }

/// Indices close up when a card is absent.
std::vector<Handle> handles() {
  std::vector<Handle> present;
  for (Handle handle = 1; handle <= description().value("gpus", Json::array()).size(); ++handle) {
    if (!card(handle).value("absent", false)) present.push_back(handle);
  }
  return present;
}

int status_of(Handle handle, const char* name) {
  while (description().value("blocks", false)) usleep(100'000);
  return card(handle).value("errors", Json::object()).value(name, card(handle).value("error", kSuccess));
}

template <class Value>
int reading(Handle handle, const char* name, Value* value) {
  if (const int status = status_of(handle, name); status != kSuccess) return status;
  if (!card(handle).contains(name)) return kNotSupported;
  *value = card(handle).at(name);
  return kSuccess;
}

int processes(Handle handle, const char* kind, unsigned* count, Process* out) {
  *count = 0;
  const size_t bytes = description().value("process_bytes", sizeof(Process));
  for (const unsigned pid : card(handle).value(kind, std::vector<unsigned>()))
    std::memcpy(reinterpret_cast<char*>(out) + (*count)++ * bytes, &pid, sizeof pid);
  return status_of(handle, kind);
}

int give(const std::string& text, char* out, unsigned size) {
  std::snprintf(out, size, "%s", text.c_str());
  return kSuccess;
}

template <class Value>
int give(Value value, Value* out) {
  *out = value;
  return kSuccess;
}

/// CUDA numbers the cards in the opposite order from NVML here, as it may when it puts the fastest first.
std::vector<int> visible_cards() {
  std::vector<int> indices;
  std::istringstream list(std::getenv("CUDA_VISIBLE_DEVICES"));
  for (std::string item; std::getline(list, item, ',');)
    indices.push_back(static_cast<int>(handles().size()) - 1 - std::stoi(item));
  return indices;
}

std::map<Handle, uint64_t> registered;
std::map<Handle, size_t> delivered;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int nvmlInit_v2() { return description().value("loaded", true) ? kSuccess : kDriverNotLoaded; }
const char* nvmlErrorString(int status) {
  if (status == kDriverNotLoaded) return "Driver Not Loaded";
  return status == kGpuIsLost ? "GPU is lost" : "Unknown Error";
}
int nvmlSystemGetDriverVersion(char* out, unsigned size) {
  return give(description().value("version", "999.1"), out, size);
}
int nvmlSystemGetCudaDriverVersion_v2(int* version) {
  *version = description().value("cuda", 99000);
  return description().value("cuda_error", kSuccess);
}
int nvmlDeviceGetCount_v2(unsigned* count) { return give(static_cast<unsigned>(handles().size()), count); }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* handle) {
  if (index >= handles().size()) return kInvalidArgument;
  *handle = handles()[index];
  return card(*handle).value("lost", false) ? kGpuIsLost : kSuccess;
}
int nvmlDeviceGetUUID(Handle handle, char* out, unsigned size) {
  return give("GPU-00000000-0000-0000-0000-00000000000" + std::to_string(handle - 1), out, size);
}
int nvmlDeviceGetName(Handle handle, char* out, unsigned size) {
  return give(card(handle).value("model", "Fake"), out, size);
}
int nvmlDeviceGetCudaComputeCapability(Handle handle, int* major, int* minor) {
  *minor = 0;
  return give(card(handle).value("major", 9), major);
}
int nvmlDeviceGetPciInfo_v3(Handle handle, PciInfo* pci) {
  return give("00000000:0" + std::to_string(handle - 1) + ":00.0", pci->id, sizeof pci->id);
}
int nvmlDeviceValidateInforom(Handle handle) { return status_of(handle, "inforom"); }
int nvmlDeviceGetMigMode(Handle handle, unsigned* mode, unsigned* /*pending*/) { return reading(handle, "mig", mode); }
int nvmlDeviceGetTemperature(Handle handle, int /*sensor*/, unsigned* value) {
  return reading(handle, "temperature", value);
}
int nvmlDeviceGetMarginTemperature(Handle handle, Margin* margin) {
  return reading(handle, "margin", &margin->celsius);
}
int nvmlDeviceGetComputeMode(Handle handle, int* mode) { return reading(handle, "compute_mode", mode); }
int nvmlDeviceGetRetiredPagesPendingStatus(Handle handle, int* pending) {
  return reading(handle, "retirement_pending", pending);
}
int nvmlDeviceGetSramEccErrorStatus(Handle handle, SramStatus* status) {
  return reading(handle, "sram_worn", &status->threshold_exceeded);
}
int nvmlDeviceGetUnrepairableMemoryFlag_v1(Handle handle, unsigned* flag) {
  return reading(handle, "unrepairable", flag);
}
int nvmlDeviceGetRepairStatus(Handle handle, RepairStatus* status) {
  return reading(handle, "channel_repair", &status->channel_pending);
}
int nvmlDeviceGetGpuFabricInfoV(Handle handle, Fabric* fabric) {
  fabric->status = card(handle).value("fabric_error", 0);
  fabric->health_mask = card(handle).value("fabric_health", 0U);
  return reading(handle, "fabric_state", &fabric->state);
}
int nvmlDeviceGetFieldValues(Handle handle, int count, Field* fields) {
  const std::map<unsigned, const char*> names = {{kRecoveryActionField, "recovery_action"},
                                                 {kSlowdownMarginField, "slowdown_margin"},
                                                 {kLinkRecoveryField, "recoveries_per_nvlink"},
                                                 {kNvLinkCountField, "nvlink_count"},
                                                 {kPagesRetiredForTwoBitsField, "retired_pages"}};
  for (Field& field : std::span(fields, static_cast<size_t>(count)))
    field.status = reading(handle, names.contains(field.id) ? names.at(field.id) : "unknown", &field.value.small);
  return kSuccess;
}
int nvmlDeviceGetNvLinkState(Handle handle, unsigned link, int* is_active) {
  const auto states = card(handle).value("nvlinks", std::vector<int>());
  return link < states.size() ? give(states[link], is_active) : kInvalidArgument;
}
int nvmlDeviceGetEccMode(Handle handle, int* mode, int* pending) {
  *pending = 1;
  return reading(handle, "ecc", mode);
}
int nvmlDeviceGetVbiosVersion(Handle handle, char* out, unsigned size) {
  return give(card(handle).value("vbios", ""), out, size);
}

int nvmlDeviceGetComputeRunningProcesses_v3(Handle handle, unsigned* count, Process* out) {
  return processes(handle, "compute", count, out);
}
int nvmlDeviceGetGraphicsRunningProcesses_v3(Handle handle, unsigned* count, Process* out) {
  return processes(handle, "graphics", count, out);
}
int nvmlDeviceGetMPSComputeRunningProcesses_v3(Handle handle, unsigned* count, Process* out) {
  return processes(handle, "mps", count, out);
}
int nvmlSystemGetProcessName(unsigned pid, char* out, unsigned size) {
  return give(pid == description().value("mps_server", 0U) ? "/usr/bin/nvidia-cuda-mps-server" : "python", out, size);
}

int nvmlEventSetCreate(EventSet* set) {
  registered.clear();
  return give<EventSet>(&registered, set);
}
int nvmlDeviceRegisterEvents(Handle handle, uint64_t types, EventSet /*set*/) {
  const int status = status_of(handle, "register");
  if (status == kSuccess) registered[handle] = types;
  return status;
}
int nvmlEventSetWait_v2(EventSet /*set*/, Event* event, unsigned /*milliseconds*/) {
  for (const auto& [handle, types] : registered) {
    for (const Json events = card(handle).value("events", Json::array()); delivered[handle] < events.size();) {
      const Json& next = events[delivered[handle]++];
      *event = {reinterpret_cast<Device>(handle), next[0], next[1], 0, 0};  // NOLINT(performance-no-int-to-ptr)
      if ((event->type & types) != 0) return kSuccess;
    }
  }
  return description().value("wait_status", kTimeout);
}

int cuInit(unsigned /*flags*/) { return description().value("cuda_start", 0); }
int cuDeviceGetCount(int* count) { return give(static_cast<int>(visible_cards().size()), count); }
int cuDeviceGet(int* device, int ordinal) { return give(visible_cards().at(ordinal), device); }
int cuDeviceGetUuid(char* uuid, int device) {
  std::memset(uuid, 0, 16);
  uuid[15] = static_cast<char>(device);
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
