#include "daemon/monitor/nvml_card.h"

#include <algorithm>
#include <cstring>

namespace gpusoak {
namespace {

constexpr std::pair<Throttle, uint64_t> kThrottleBits[] = {{Throttle::power_cap, 0x4},
                                                           {Throttle::hardware_slowdown, 0x8},
                                                           {Throttle::software_thermal, 0x20},
                                                           {Throttle::hardware_thermal, 0x40},
                                                           {Throttle::power_brake, 0x80}};

/// The scope of a field that is about the whole card.
constexpr unsigned kNoLink[] = {0};

template <class Record, class Value>
std::optional<double> member(const std::optional<Record>& record, Value Record::*which) {
  return record ? std::optional<double>((*record).*which) : std::nullopt;
}

std::optional<double> product(std::optional<double> a, std::optional<double> b) {
  return a && b ? std::optional(*a * *b) : std::nullopt;
}

size_t process_record_bytes(const std::string& driver) {
  constexpr std::string_view kSeries = "535.";
  const bool is_long = driver.starts_with(kSeries) && std::strtol(&driver[kSeries.size()], nullptr, 10) <= 86;
  return is_long ? sizeof(nvml::LongProcess) : sizeof(nvml::Process);
}

/// A process may be in several lists. Seen from a container, different processes may have one id.
std::multiset<unsigned> united(const std::multiset<unsigned>& some, const std::multiset<unsigned>& others) {
  std::multiset<unsigned> all;
  std::ranges::set_union(some, others, std::inserter(all, all.end()));
  return all;
}

}  // namespace

void NvmlCard::move_to(nvml::Device handle, GpuIdentity identity) {
  if (handle != handle_) subscribed_ = false;
  handle_ = handle;
  identity_ = std::move(identity);
}

bool NvmlCard::succeeded(const char* function, nvml::Status status, Need need) {
  if (status == nvml::kSuccess) {
    offered_.insert(function);
    return true;
  }
  const bool needed = need == Need::always || (need == Need::once_offered && offered_.contains(function));
  if (status == nvml::kGpuIsLost) {
    lost_ = true;
  } else if (status == nvml::kResetRequired) {
    reset_required_ = true;
  } else if (needed && !is_not_offered(status)) {
    error_ = nvml_->failure_text(function, status);
  }
  return false;
}

template <class Value, class... Arguments>
std::optional<Value> NvmlCard::get(Need need, const char* function, Arguments... arguments) {
  Value value{};
  const nvml::Status status = nvml_->call(function, handle_, arguments..., &value);
  return succeeded(function, status, need) ? std::optional(value) : std::nullopt;
}

std::optional<int> NvmlCard::field(const char* name, unsigned id, Need need) {
  nvml::Field field{};
  field.id = id;
  const nvml::Status status = nvml_->call("nvmlDeviceGetFieldValues", handle_, 1, &field);
  return succeeded(name, status == nvml::kSuccess ? field.status : status, need) ? std::optional(field.value.small)
                                                                                 : std::nullopt;
}

void NvmlCard::note(Reading reading, std::optional<double> value, double scale) {
  if (value) {
    telemetry_.readings[reading] = *value * scale;
  } else {
    telemetry_.readings.erase(reading);
  }
}

void NvmlCard::read_quick() {
  using enum Reading;
  note(temperature_celsius, get<unsigned>(Need::always, "nvmlDeviceGetTemperature", nvml::kGpuSensor));
  note(power_watts, get<unsigned>(Need::none, "nvmlDeviceGetPowerUsage"), 1e-3);
  note(sm_clock_hertz, get<unsigned>(Need::none, "nvmlDeviceGetClockInfo", nvml::kSmClock), 1e6);
  note(utilization_ratio,
       member(get<nvml::Utilization>(Need::none, "nvmlDeviceGetUtilizationRates"), &nvml::Utilization::gpu), 0.01);
  note(memory_used_bytes, member(get<nvml::Memory>(Need::none, "nvmlDeviceGetMemoryInfo"), &nvml::Memory::used));
  // An idle link slows down to save power, so these have to be read at the same time as the load.
  note(pcie_width, get<unsigned>(Need::none, "nvmlDeviceGetCurrPcieLinkWidth"));
  note(pcie_generation, get<unsigned>(Need::none, "nvmlDeviceGetCurrPcieLinkGeneration"));
  telemetry_.throttled.clear();
  if (const auto reasons = get<uint64_t>(Need::none, "nvmlDeviceGetCurrentClocksThrottleReasons")) {
    for (const auto& [throttle, bit] : kThrottleBits) telemetry_.throttled[throttle] = (*reasons & bit) != 0;
  }
}

void NvmlCard::read_limits() {
  using enum Reading;
  note(power_limit_watts, get<unsigned>(Need::none, "nvmlDeviceGetEnforcedPowerLimit"), 1e-3);
  note(memory_clock_hertz, get<unsigned>(Need::none, "nvmlDeviceGetClockInfo", nvml::kMemoryClock), 1e6);
  note(pcie_replays_total, get<unsigned>(Need::none, "nvmlDeviceGetPcieReplayCounter"));

  // From Ada on, limits are given as T.Limit: a margin that falls as the card heats, and the margin at which it slows.
  const auto margin = member(get<nvml::Margin>(Need::none, "nvmlDeviceGetMarginTemperature"), &nvml::Margin::celsius);
  const auto least_margin = field("the slowdown T.Limit", nvml::kSlowdownMarginField, Need::none);
  const auto temperature = telemetry_.get(temperature_celsius);
  std::optional<double> slowdown =
      get<unsigned>(Need::none, "nvmlDeviceGetTemperatureThreshold", nvml::kSlowdownThreshold);
  if (!slowdown && temperature && margin && least_margin) slowdown = *temperature + *margin - *least_margin;
  note(temperature_margin_celsius, margin);
  note(slowdown_temperature_celsius, slowdown);
  // A card without the sensor gives 0.
  const auto memory = field("the memory's temperature", nvml::kMemoryTemperatureField, Need::none);
  note(memory_temperature_celsius, memory == 0 ? std::nullopt : memory);
}

void NvmlCard::read_ratings() {
  using enum Reading;
  const auto rating = [&](const char* function, auto... arguments) {
    const std::optional<double> value = get<unsigned>(Need::none, function, arguments...);
    return value == 0 ? std::nullopt : value;
  };
  note(default_power_limit_watts, rating("nvmlDeviceGetPowerManagementDefaultLimit"), 1e-3);
  note(pcie_max_width, rating("nvmlDeviceGetMaxPcieLinkWidth"));
  note(pcie_max_generation, rating("nvmlDeviceGetMaxPcieLinkGeneration"));
  note(max_operating_temperature_celsius, rating("nvmlDeviceGetTemperatureThreshold", nvml::kGpuMaxThreshold));
  note(max_memory_temperature_celsius, rating("nvmlDeviceGetTemperatureThreshold", nvml::kMemoryMaxThreshold));

  // A core does a multiply and an add per clock, and memory moves data on both edges of its clock.
  const auto sm_megahertz = rating("nvmlDeviceGetMaxClockInfo", nvml::kSmClock);
  const auto memory_megahertz = rating("nvmlDeviceGetMaxClockInfo", nvml::kMemoryClock);
  note(max_sm_clock_hertz, sm_megahertz, 1e6);
  note(peak_fp32_operations_per_second, product(rating("nvmlDeviceGetNumGpuCores"), sm_megahertz), 2e6);
  note(peak_memory_bytes_per_second, product(rating("nvmlDeviceGetMemoryBusWidth"), memory_megahertz), 2e6 / 8);

  int mode = 0;
  const auto pending_mode = get<int>(Need::none, "nvmlDeviceGetEccMode", &mode);
  note(ecc_enabled, pending_mode ? std::optional(mode) : std::nullopt);
}

std::optional<double> NvmlCard::sum_of(const std::vector<unsigned>& ids, std::span<const unsigned> links) {
  std::vector<nvml::Field> fields;
  for (const unsigned id : ids) {
    for (const unsigned link : links) {
      nvml::Field& field = fields.emplace_back();
      field.id = id;
      field.scope = link;
    }
  }
  if (fields.empty()) return std::nullopt;
  const nvml::Status status =
      nvml_->call("nvmlDeviceGetFieldValues", handle_, static_cast<int>(fields.size()), fields.data());
  std::optional<double> sum;
  for (const nvml::Field& field : fields) {
    if (status == nvml::kSuccess && field.status == nvml::kSuccess)
      sum = sum.value_or(0) + static_cast<double>(field.value.whole);
  }
  return sum;
}

void NvmlCard::read_nvlinks() {
  using enum Reading;
  std::vector<unsigned> links;
  double up = 0;
  const auto count =
      static_cast<unsigned>(field("the number of NVLinks", nvml::kNvLinkCountField, Need::none).value_or(0));
  for (unsigned link = 0; link < std::max(count, nvml::kUsualNvLinks); ++link) {
    const auto is_active = get<int>(Need::none, "nvmlDeviceGetNvLinkState", link);
    if (is_active) links.push_back(link);
    up += is_active.value_or(0);
  }
  note(nvlinks, links.empty() ? std::nullopt : std::optional(links.size()));
  note(nvlinks_up, links.empty() ? std::nullopt : std::optional(up));
  if (links.empty()) return;

  if (identity_.architecture >= 100) {
    std::vector<unsigned> ids{nvml::kLinkRecoveryEventsField, nvml::kLinkEffectiveErrorsField,
                              nvml::kLinkSymbolErrorsField};
    std::ranges::copy(nvml::kLinkPacketErrorFields, std::back_inserter(ids));
    note(nvlink_errors_total, sum_of(ids, links));
  } else if (identity_.architecture >= 90) {
    note(nvlink_errors_total, sum_of({nvml::kLinkRecoveryField}, links));
    note(nvlink_crc_errors_total, sum_of({nvml::kLinkCrcField}, links));
    note(nvlink_replays_total, sum_of({nvml::kLinkReplayField}, links));
  } else {
    note(nvlink_replays_total, sum_of({nvml::kReplayTotalField}, kNoLink));
    note(nvlink_errors_total, sum_of({nvml::kRecoveryTotalField}, kNoLink));
    note(nvlink_crc_errors_total, sum_of({nvml::kFlitCrcTotalField, nvml::kDataCrcTotalField}, kNoLink));
  }
}

void NvmlCard::read_fabric() {
  using enum Reading;
  std::optional<nvml::Fabric> fabric = get<nvml::Fabric>(Need::none, "nvmlDeviceGetGpuFabricInfoV");
  if (fabric && fabric->state == nvml::kFabricNotSupported) fabric.reset();
  note(fabric_state, member(fabric, &nvml::Fabric::state));
  // The rest means nothing before that.
  if (fabric && fabric->state != nvml::kFabricCompleted) fabric.reset();
  note(fabric_error, member(fabric, &nvml::Fabric::status));
  note(fabric_health_mask, member(fabric, &nvml::Fabric::health_mask));
}

void NvmlCard::read_memory_health() {
  using enum Reading;
  note(ecc_corrected_errors_total,
       get<uint64_t>(Need::none, "nvmlDeviceGetTotalEccErrors", nvml::kCorrected, nvml::kLifetimeCount));
  note(ecc_uncorrectable_errors_total,
       get<uint64_t>(Need::always, "nvmlDeviceGetTotalEccErrors", nvml::kUncorrected, nvml::kLifetimeCount));
  note(sram_threshold_exceeded, member(get<nvml::SramStatus>(Need::once_offered, "nvmlDeviceGetSramEccErrorStatus"),
                                       &nvml::SramStatus::threshold_exceeded));
  note(unrepairable_memory, get<unsigned>(Need::once_offered, "nvmlDeviceGetUnrepairableMemoryFlag_v1"));
  const auto repair = get<nvml::RepairStatus>(Need::once_offered, "nvmlDeviceGetRepairStatus");
  note(repair_pending, repair ? std::optional(repair->channel_pending != 0 || repair->tpc_pending != 0) : std::nullopt);
  note(page_retirement_pending, get<int>(Need::once_offered, "nvmlDeviceGetRetiredPagesPendingStatus"));
  note(retired_pages, sum_of({nvml::kPagesRetiredForOneBitField, nvml::kPagesRetiredForTwoBitsField}, kNoLink));
  note(recovery_action, field("the recovery action", nvml::kRecoveryActionField, Need::once_offered));

  unsigned rows[3] = {};
  const auto failed = get<unsigned>(Need::always, "nvmlDeviceGetRemappedRows", &rows[0], &rows[1], &rows[2]);
  const Reading counts[] = {remapped_rows_correctable, remapped_rows_uncorrectable, row_remap_pending};
  for (int i = 0; i < 3; ++i) note(counts[i], failed ? std::optional(rows[i]) : std::nullopt);
  note(row_remap_failed, failed);
}

/// It reads the card's flash memory, so once an hour will do.
void NvmlCard::read_inforom() {
  const auto now = std::chrono::steady_clock::now();
  if (now < inforom_due_) return;
  inforom_due_ = now + std::chrono::hours(1);
  const nvml::Status status = nvml_->call("nvmlDeviceValidateInforom", handle_);
  const bool is_corrupt = status == nvml::kCorruptedInforom;
  note(Reading::inforom_corrupt, is_corrupt || status == nvml::kSuccess ? std::optional(is_corrupt) : std::nullopt);
}

Observation NvmlCard::observe(bool thorough) {
  const bool had_trouble = lost_ || reset_required_ || !error_.empty();
  lost_ = reset_required_ = false;
  error_ = subscription_error_;
  read_quick();
  if (thorough || had_trouble) {
    read_limits();
    read_ratings();
    read_nvlinks();
    read_fabric();
    read_memory_health();
    read_inforom();
  }
  if (reset_required_ && !telemetry_.is_raised(Reading::recovery_action))
    note(Reading::recovery_action, nvml::kResetAction);
  return {.telemetry = telemetry_, .lost = lost_, .error = error_, .reports_xids = reports_xids_};
}

void NvmlCard::subscribe(nvml::EventSet events) {
  if (subscribed_) return;
  // One type that the driver doesn't know fails the whole call.
  const uint64_t offered = nvml_->get<uint64_t>("nvmlDeviceGetSupportedEventTypes", handle_).value_or(UINT64_MAX);
  const uint64_t wanted = nvml::kXidEvent | (offered & (nvml::kUnavailableEvent | nvml::kRecoveryActionEvent));
  const char* const function = "nvmlDeviceRegisterEvents";
  nvml::Status status = nvml_->call(function, handle_, wanted, events);
  if (is_not_offered(status)) status = nvml_->call(function, handle_, nvml::kXidEvent, events);

  reports_xids_ = !is_not_offered(status);
  subscribed_ = status == nvml::kSuccess || is_not_offered(status);
  subscription_error_ = subscribed_ || status == nvml::kResetRequired ? "" : nvml_->failure_text(function, status);
}

std::optional<std::multiset<unsigned>> NvmlCard::process_ids(const char* function, size_t record_bytes, Need need) {
  std::array<nvml::LongProcess, 64> found{};
  unsigned count = found.size();
  const nvml::Status status = nvml_->call(function, handle_, &count, found.data());
  if (status == nvml::kInsufficientSize) count = found.size();
  if (status != nvml::kInsufficientSize && !succeeded(function, status, need)) {
    // Without the main list there is no telling whether a job has the card.
    if (need == Need::always && status != nvml::kFunctionNotFound) error_ = nvml_->failure_text(function, status);
    return std::nullopt;
  }
  std::multiset<unsigned> ids;
  for (size_t i = 0; i < count; ++i) {
    nvml::Process process{};
    std::memcpy(&process, std::as_bytes(std::span(found)).data() + i * record_bytes, sizeof process);
    ids.insert(process.pid);
  }
  return ids;
}

Processes NvmlCard::processes(const std::string& driver) {
  error_.clear();
  const size_t bytes = process_record_bytes(driver);
  const std::multiset<unsigned> none;
  const auto compute = process_ids("nvmlDeviceGetComputeRunningProcesses_v3", bytes, Need::always);
  const auto graphics = process_ids("nvmlDeviceGetGraphicsRunningProcesses_v3", bytes, Need::once_offered);
  const auto mps_clients = process_ids("nvmlDeviceGetMPSComputeRunningProcesses_v3", bytes, Need::once_offered);
  Processes found{.error = error_, .lists_mps_clients = mps_clients.has_value()};
  for (const unsigned id : united(united(compute.value_or(none), graphics.value_or(none)), mps_clients.value_or(none)))
    found.all.push_back({nvml_->text("nvmlSystemGetProcessName", id), id});
  return found;
}

}  // namespace gpusoak
