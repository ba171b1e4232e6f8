#include "capsules/capture/launch_call.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "capsules/nvidia/call_arguments.h"
#include "capsules/nvidia/driver.h"

namespace gpusoak {
namespace {

/// The runtime launches a CUkernel, which stands for one function in each context, as if it were that function.
void identify(CUfunction function, LaunchCall& call) {
  const char* name = nullptr;
  const CUresult named = GPUSOAK_DRIVER_FUNCTION(cuFuncGetName)(&name, function);
  if (named != CUDA_SUCCESS || name == nullptr) {
    GPUSOAK_DRIVER(cuKernelGetFunction, &function, reinterpret_cast<CUkernel>(function));
    GPUSOAK_DRIVER(cuFuncGetName, &name, function);
  }
  GPUSOAK_DRIVER_FUNCTION(cuFuncLoad)(function);
  call.function = function;
  call.symbol = name;
}

void read_packed_parameters(void** options, LaunchCall& call) {
  const uint8_t* buffer = nullptr;
  size_t size = 0;
  for (; *options != nullptr; options += 2) {
    const auto option = reinterpret_cast<uintptr_t>(options[0]);
    if (option == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) buffer = static_cast<const uint8_t*>(options[1]);
    if (option == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) size = *static_cast<const size_t*>(options[1]);
  }
  if (buffer != nullptr) call.parameters.assign(buffer, buffer + size);
}

LaunchCall call_of(CUfunction function, const RecordedLaunch& launch, void** arguments, void** options) {
  LaunchCall call{.launch = launch};
  identify(function, call);
  const auto parameter_info = GPUSOAK_DRIVER_FUNCTION(cuFuncGetParamInfo);
  for (size_t index = 0;; ++index) {
    size_t offset = 0;
    size_t size = 0;
    const CUresult found = parameter_info(call.function, index, &offset, &size);
    if (found != CUDA_SUCCESS) break;
    call.offsets.push_back(offset);
    if (arguments == nullptr) continue;
    call.parameters.resize(offset + size);
    std::memcpy(call.parameters.data() + offset, arguments[index], size);
  }
  if (arguments == nullptr && options != nullptr) read_packed_parameters(options, call);
  return call;
}

/// The other attributes only order launches or give hints.
RecordedLaunch launch_of(const CUlaunchConfig& config) {
  RecordedLaunch launch{.grid = {config.gridDimX, config.gridDimY, config.gridDimZ},
                        .block = {config.blockDimX, config.blockDimY, config.blockDimZ},
                        .shared_bytes = config.sharedMemBytes};
  for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    const CUlaunchAttributeValue& value = attribute.value;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) launch.cooperative = value.cooperative != 0;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && value.clusterDim.x > 0)
      launch.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
  }
  return launch;
}

}  // namespace

std::vector<Pointer> LaunchCall::possible_pointers() const {
  std::vector<Pointer> pointers;
  for (size_t offset = 0; offset + sizeof(uint64_t) <= parameters.size(); offset += sizeof(uint32_t)) {
    Pointer pointer{static_cast<uint32_t>(std::ranges::upper_bound(offsets, offset) - offsets.begin())};
    std::memcpy(&pointer.address, &parameters[offset], sizeof pointer.address);
    if (pointer.address >> 32 != 0) pointers.push_back(pointer);
  }
  return pointers;
}

std::optional<LaunchCall> read_launch_call(std::string_view call, const void* arguments) {
  if (call == "cuLaunchKernelEx") {
    const auto& given = *static_cast<const cupti::LaunchExArguments*>(arguments);
    return call_of(given.function, launch_of(*given.config), given.parameters, given.options);
  }
  const bool cooperative = call == "cuLaunchCooperativeKernel";
  if (call != "cuLaunchKernel" && !cooperative) return std::nullopt;
  const auto& given = *static_cast<const cupti::LaunchArguments*>(arguments);
  return call_of(given.function, {given.grid, given.block, {}, given.shared_bytes, cooperative}, given.parameters,
                 cooperative ? nullptr : given.options);
}

}  // namespace gpusoak
