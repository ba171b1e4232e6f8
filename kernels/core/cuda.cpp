#include "kernels/core/cuda.h"

#include <fmt/core.h>

#include <filesystem>

#include "kernels/core/errors.h"

namespace gpusoak {
namespace {

DeviceError::Cause cause_of(cudaError_t error) {
  switch (error) {
    case cudaErrorIllegalAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorMisalignedAddress:
    case cudaErrorInvalidAddressSpace:
    case cudaErrorInvalidPc:
    case cudaErrorHardwareStackError:
    case cudaErrorLaunchFailure:
    case cudaErrorECCUncorrectable:
    case cudaErrorNvlinkUncorrectable:
      return DeviceError::Cause::kernel;
    case cudaErrorSystemNotReady:
      return DeviceError::Cause::fabric;
    // Another process has the card or its memory, MPS is in trouble, or the driver refuses this call.
    case cudaErrorMemoryAllocation:
    case cudaErrorDevicesUnavailable:
    case cudaErrorMpsConnectionFailed:
    case cudaErrorMpsRpcFailure:
    case cudaErrorMpsServerNotReady:
    case cudaErrorMpsMaxClientsReached:
    case cudaErrorMpsMaxConnectionsReached:
    case cudaErrorMpsClientTerminated:
    case cudaErrorInvalidValue:
    case cudaErrorInvalidConfiguration:
    case cudaErrorLaunchOutOfResources:
    case cudaErrorCooperativeLaunchTooLarge:
    case cudaErrorInvalidClusterSize:
    case cudaErrorNotSupported:
      return DeviceError::Cause::other;
    default:
      return DeviceError::Cause::unknown;
  }
}

}  // namespace

void check_cuda(cudaError_t error, const char* call, const char* file, int line) {
  if (error == cudaSuccess) return;
  const std::string_view text = call;
  const std::string what =
      fmt::format("{} ({} from {}, {}:{})", cudaGetErrorString(error), cudaGetErrorName(error),
                  text.substr(0, text.find('(')), std::filesystem::path(file).filename().string(), line);
  const DeviceError::Cause cause = cause_of(error);
  throw DeviceError(cause == DeviceError::Cause::fabric ? what + "; " + kFabricAdvice : what, cause);
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  GPUSOAK_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return Stream(stream);
}

Stream make_urgent_stream() {
  int lowest = 0;
  int highest = 0;
  GPUSOAK_CUDA(cudaDeviceGetStreamPriorityRange(&lowest, &highest));
  cudaStream_t stream = nullptr;
  GPUSOAK_CUDA(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, highest));
  return Stream(stream);
}

Event make_event() {
  cudaEvent_t event = nullptr;
  GPUSOAK_CUDA(cudaEventCreateWithFlags(&event, cudaEventBlockingSync));
  return Event(event);
}

void launch_kernel(const void* entry, const Dimensions& size, cudaStream_t stream, void** arguments) {
  cudaLaunchAttribute cluster{};
  cluster.id = cudaLaunchAttributeClusterDimension;
  cluster.val.clusterDim = {size.cluster, 1, 1};
  const cudaLaunchConfig_t config{size.grid, size.block, size.shared_bytes,
                                  stream,    &cluster,   size.cluster > 1 ? 1U : 0U};
  GPUSOAK_CUDA(cudaLaunchKernelExC(&config, entry, arguments));
}

void allow_all_shared_memory(const void* entry, uint32_t capacity) {
  cudaFuncAttributes attributes{};
  GPUSOAK_CUDA(cudaFuncGetAttributes(&attributes, entry));
  GPUSOAK_CUDA(cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    static_cast<int>(capacity - attributes.sharedSizeBytes)));
  GPUSOAK_CUDA(
      cudaFuncSetAttribute(entry, cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutMaxShared));
}

}  // namespace gpusoak
