// The part of NVML's C interface that gpusoak uses. It is declared here because minimal toolkits have no nvml.h; the
// versioned names fix each layout. tests/unit/nvml_api_test.cpp checks it against the real header.
#pragma once

#include <cstdint>

namespace gpusoak::nvml {

using Status = int;
constexpr Status kSuccess = 0;
constexpr Status kInvalidArgument = 2;
constexpr Status kNotSupported = 3;
constexpr Status kNoPermission = 4;
constexpr Status kInsufficientSize = 7;
constexpr Status kTimeout = 10;
constexpr Status kFunctionNotFound = 13;
constexpr Status kCorruptedInforom = 14;
constexpr Status kGpuIsLost = 15;
constexpr Status kResetRequired = 16;
constexpr Status kVersionMismatch = 25;
constexpr Status kDeprecated = 26;

using Device = void*;
using EventSet = void*;

constexpr int kGpuSensor = 0;
constexpr int kSlowdownThreshold = 1;
constexpr int kMemoryMaxThreshold = 2;
constexpr int kGpuMaxThreshold = 3;
constexpr int kSmClock = 1;
constexpr int kMemoryClock = 2;
constexpr int kCorrected = 0;
constexpr int kUncorrected = 1;
constexpr int kLifetimeCount = 1;
constexpr unsigned kMigEnabled = 1;
constexpr int kComputeProhibited = 2;
constexpr int kComputeExclusive = 3;
constexpr int kResetAction = 1;
/// Up to Blackwell. A card with fewer may leave gaps in their numbers.
constexpr unsigned kUsualNvLinks = 18;
constexpr unsigned kTextBytes = 256;

constexpr uint64_t kXidEvent = 0x8;
constexpr uint64_t kUnavailableEvent = 0x4000;
constexpr uint64_t kRecoveryActionEvent = 0x8000;

constexpr unsigned kMemoryTemperatureField = 82;
constexpr unsigned kPagesRetiredForOneBitField = 29;
constexpr unsigned kPagesRetiredForTwoBitsField = 30;
constexpr unsigned kNvLinkCountField = 91;
// NVLink's error counters: totals up to Ampere, and by link on Hopper and on Blackwell.
constexpr unsigned kFlitCrcTotalField = 38;
constexpr unsigned kDataCrcTotalField = 45;
constexpr unsigned kReplayTotalField = 52;
constexpr unsigned kRecoveryTotalField = 59;
constexpr unsigned kLinkReplayField = 161;
constexpr unsigned kLinkRecoveryField = 162;
constexpr unsigned kLinkCrcField = 163;
constexpr unsigned kLinkRecoveryEventsField = 215;
/// Malformed packets, overrun buffers, errors in receiving of three kinds, and errors of the link's integrity.
constexpr unsigned kLinkPacketErrorFields[] = {206, 207, 208, 209, 210, 211};
constexpr unsigned kLinkEffectiveErrorsField = 219;
constexpr unsigned kLinkSymbolErrorsField = 221;
constexpr unsigned kSlowdownMarginField = 194;
constexpr unsigned kRecoveryActionField = 230;

struct PciInfo {  // nvmlDeviceGetPciInfo_v3
  char legacy_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char id[32];
};

struct Event {  // nvmlEventSetWait_v2
  Device device;
  uint64_t type, data;
  unsigned gpu_instance, compute_instance;
};

struct Process {  // nvmlDeviceGetComputeRunningProcesses_v3
  unsigned pid;
  uint64_t memory;
  unsigned gpu_instance, compute_instance;
};

/// What drivers 535.43 to 535.86 give in its place.
struct LongProcess {
  Process process;
  uint64_t protected_memory;
};

struct Memory {
  uint64_t total, free, used;
};

struct Utilization {
  unsigned gpu, memory;
};

struct Field {  // nvmlDeviceGetFieldValues
  unsigned id, scope;
  int64_t timestamp, latency;
  int type;
  Status status;
  union {
    int32_t small;  ///< the low half holds a small number of any integer type
    uint64_t whole;
  } value;
};

constexpr unsigned kFirstVersion = 1 << 24;

struct SramStatus {  // nvmlDeviceGetSramEccErrorStatus
  unsigned version = sizeof(SramStatus) | kFirstVersion;
  uint64_t counts[11] = {};
  unsigned threshold_exceeded = 0;
};

struct RepairStatus {  // nvmlDeviceGetRepairStatus
  unsigned version = sizeof(RepairStatus) | kFirstVersion;
  unsigned channel_pending = 0, tpc_pending = 0;
};

constexpr unsigned char kFabricNotSupported = 0;
constexpr unsigned char kFabricCompleted = 3;

struct Fabric {  // nvmlDeviceGetGpuFabricInfoV
  unsigned version = sizeof(Fabric) | 2 * kFirstVersion;
  unsigned char cluster[16] = {};
  Status status = kSuccess;
  unsigned clique = 0;
  unsigned char state = kFabricNotSupported;
  unsigned health_mask = 0;
};

struct Margin {  // nvmlDeviceGetMarginTemperature
  unsigned version = sizeof(Margin) | kFirstVersion;
  int celsius = 0;
};

}  // namespace gpusoak::nvml
