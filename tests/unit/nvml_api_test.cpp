// gpusoak's own declarations of NVML, against NVIDIA's header. Whatever differs fails to compile.
#include "daemon/monitor/nvml_api.h"

#include <gtest/gtest.h>

#if __has_include(<nvml.h>)
#include <nvml.h>
#endif

namespace gpusoak::nvml {
namespace {

TEST(NvmlApi, MatchesTheRealHeader) {
#ifndef NVML_FI_DEV_GET_GPU_RECOVERY_ACTION
  GTEST_SKIP() << "needs nvml.h of CUDA 12.9 or later";
#else
#define GPUSOAK_SAME_FIELD(Ours, ours, Theirs, theirs)                                                \
  static_assert(sizeof(Ours) == sizeof(Theirs) && offsetof(Ours, ours) == offsetof(Theirs, theirs) && \
                sizeof(Ours::ours) == sizeof(Theirs::theirs))

  static_assert(kSuccess == NVML_SUCCESS && kInvalidArgument == NVML_ERROR_INVALID_ARGUMENT &&
                kNotSupported == NVML_ERROR_NOT_SUPPORTED && kNoPermission == NVML_ERROR_NO_PERMISSION &&
                kInsufficientSize == NVML_ERROR_INSUFFICIENT_SIZE && kTimeout == NVML_ERROR_TIMEOUT &&
                kFunctionNotFound == NVML_ERROR_FUNCTION_NOT_FOUND && kGpuIsLost == NVML_ERROR_GPU_IS_LOST &&
                kResetRequired == NVML_ERROR_RESET_REQUIRED &&
                kVersionMismatch == NVML_ERROR_ARGUMENT_VERSION_MISMATCH && kDeprecated == NVML_ERROR_DEPRECATED);
  static_assert(
      kGpuSensor == NVML_TEMPERATURE_GPU && kSlowdownThreshold == NVML_TEMPERATURE_THRESHOLD_SLOWDOWN &&
      kSmClock == NVML_CLOCK_SM && kMemoryClock == NVML_CLOCK_MEM && kCorrected == NVML_MEMORY_ERROR_TYPE_CORRECTED &&
      kUncorrected == NVML_MEMORY_ERROR_TYPE_UNCORRECTED && kLifetimeCount == NVML_AGGREGATE_ECC &&
      kMigEnabled == NVML_DEVICE_MIG_ENABLE && kComputeProhibited == NVML_COMPUTEMODE_PROHIBITED &&
      kComputeExclusive == NVML_COMPUTEMODE_EXCLUSIVE_PROCESS && kResetAction == NVML_GPU_RECOVERY_ACTION_GPU_RESET);
  static_assert(kXidEvent == nvmlEventTypeXidCriticalError && kUnavailableEvent == nvmlEventTypeGpuUnavailableError &&
                kRecoveryActionEvent == nvmlEventTypeGpuRecoveryAction);
  static_assert(kSlowdownMarginField == NVML_FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT &&
                kRecoveryActionField == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
  static_assert(kMemoryMaxThreshold == NVML_TEMPERATURE_THRESHOLD_MEM_MAX &&
                kGpuMaxThreshold == NVML_TEMPERATURE_THRESHOLD_GPU_MAX &&
                kMemoryTemperatureField == NVML_FI_DEV_MEMORY_TEMP && kUsualNvLinks <= NVML_NVLINK_MAX_LINKS);
  static_assert(kCorruptedInforom == NVML_ERROR_CORRUPTED_INFOROM &&
                kNvLinkCountField == NVML_FI_DEV_NVLINK_LINK_COUNT &&
                kPagesRetiredForOneBitField == NVML_FI_DEV_RETIRED_SBE &&
                kPagesRetiredForTwoBitsField == NVML_FI_DEV_RETIRED_DBE &&
                kReplayTotalField == NVML_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL &&
                kLinkReplayField == NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY &&
                kLinkPacketErrorFields[0] == NVML_FI_DEV_NVLINK_COUNT_MALFORMED_PACKET_ERRORS &&
                kLinkPacketErrorFields[5] == NVML_FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS &&
                kLinkEffectiveErrorsField == NVML_FI_DEV_NVLINK_COUNT_EFFECTIVE_ERRORS);
  static_assert(kFlitCrcTotalField == NVML_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL &&
                kDataCrcTotalField == NVML_FI_DEV_NVLINK_CRC_DATA_ERROR_COUNT_TOTAL &&
                kRecoveryTotalField == NVML_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL &&
                kLinkRecoveryField == NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY &&
                kLinkCrcField == NVML_FI_DEV_NVLINK_ERROR_DL_CRC &&
                kLinkRecoveryEventsField == NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS &&
                kLinkSymbolErrorsField == NVML_FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS);

  GPUSOAK_SAME_FIELD(Field, scope, nvmlFieldValue_t, scopeId);
  GPUSOAK_SAME_FIELD(PciInfo, id, nvmlPciInfo_t, busId);
  GPUSOAK_SAME_FIELD(Event, type, nvmlEventData_t, eventType);
  GPUSOAK_SAME_FIELD(Event, data, nvmlEventData_t, eventData);
  GPUSOAK_SAME_FIELD(Process, pid, nvmlProcessInfo_t, pid);
  GPUSOAK_SAME_FIELD(Memory, used, nvmlMemory_t, used);
  GPUSOAK_SAME_FIELD(Utilization, gpu, nvmlUtilization_t, gpu);
  GPUSOAK_SAME_FIELD(Field, status, nvmlFieldValue_t, nvmlReturn);
  GPUSOAK_SAME_FIELD(Field, value, nvmlFieldValue_t, value);
  GPUSOAK_SAME_FIELD(SramStatus, threshold_exceeded, nvmlEccSramErrorStatus_t, bThresholdExceeded);
  GPUSOAK_SAME_FIELD(Margin, celsius, nvmlMarginTemperature_t, marginTemperature);
  GPUSOAK_SAME_FIELD(Fabric, status, nvmlGpuFabricInfo_v2_t, status);
  GPUSOAK_SAME_FIELD(Fabric, state, nvmlGpuFabricInfo_v2_t, state);
  GPUSOAK_SAME_FIELD(Fabric, health_mask, nvmlGpuFabricInfo_v2_t, healthMask);
  static_assert(kFabricNotSupported == NVML_GPU_FABRIC_STATE_NOT_SUPPORTED &&
                kFabricCompleted == NVML_GPU_FABRIC_STATE_COMPLETED);
  EXPECT_EQ(Fabric().version, nvmlGpuFabricInfo_v2);
#ifdef nvmlRepairStatus_v1
  GPUSOAK_SAME_FIELD(RepairStatus, tpc_pending, nvmlRepairStatus_t, bTpcRepairPending);
  EXPECT_EQ(RepairStatus().version, nvmlRepairStatus_v1);
#endif
  EXPECT_EQ(SramStatus().version, nvmlEccSramErrorStatus_v1);
  EXPECT_EQ(Margin().version, nvmlMarginTemperature_v1);
#endif
}

}  // namespace
}  // namespace gpusoak::nvml
