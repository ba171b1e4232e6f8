#include "capsules/capture/launch_call.h"

#include <algorithm>
#include <boost/core/demangle.hpp>
#include <cstring>
#include <span>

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

LaunchCall call_of(CUfunction function, const RecordedLaunch& launch, void** arguments, void** options,
                   CUstream stream) {
  LaunchCall call{.launch = launch, .stream = stream};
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
void apply(CUlaunchAttributeID id, const CUlaunchAttributeValue& value, RecordedLaunch& launch) {
  if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) launch.cooperative = value.cooperative != 0;
  if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && value.clusterDim.x > 0)
    launch.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
}

/// Of a launch's config, or of a node's parameters.
RecordedLaunch shape_of(const auto& given) {
  return {.grid = {given.gridDimX, given.gridDimY, given.gridDimZ},
          .block = {given.blockDimX, given.blockDimY, given.blockDimZ},
          .shared_bytes = given.sharedMemBytes};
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

/// A short name such as "f" would be taken for a type.
std::string LaunchCall::title() const {
  return symbol.starts_with("_Z") ? boost::core::demangle(symbol.c_str()) : symbol;
}

bool is_launch_call(const DriverCall& call) {
  return call.is_one_of({"cuLaunchKernel", "cuLaunchKernelEx", "cuLaunchCooperativeKernel"});
}

LaunchCall read_launch_call(const DriverCall& call) {
  if (call.name() == "cuLaunchKernelEx") {
    const auto& given = call.arguments<cupti::LaunchExArguments>();
    RecordedLaunch launch = shape_of(*given.config);
    for (const CUlaunchAttribute& each : std::span(given.config->attrs, given.config->numAttrs))
      apply(each.id, each.value, launch);
    return call_of(given.function, launch, given.parameters, given.options, call.stream(given.config->hStream));
  }
  const bool cooperative = call.name() == "cuLaunchCooperativeKernel";
  const auto& given = call.arguments<cupti::LaunchArguments>();
  return call_of(given.function, {given.grid, given.block, {}, given.shared_bytes, cooperative}, given.parameters,
                 cooperative ? nullptr : given.options, call.stream(given.stream));
}

LaunchCall read_kernel_node(CUgraphNode node) {
  CUDA_KERNEL_NODE_PARAMS given{};
  GPUSOAK_DRIVER(cuGraphKernelNodeGetParams, node, &given);
  RecordedLaunch launch = shape_of(given);
  for (const CUlaunchAttributeID id : {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION}) {
    CUlaunchAttributeValue value{};
    const CUresult found = GPUSOAK_DRIVER_FUNCTION(cuGraphKernelNodeGetAttribute)(node, id, &value);
    if (found == CUDA_SUCCESS) apply(id, value, launch);
  }
  if (launch.cluster == Sides{1, 1, 1}) launch.cluster = {};
  return call_of(given.func != nullptr ? given.func : reinterpret_cast<CUfunction>(given.kern), launch,
                 given.kernelParams, given.extra, nullptr);
}

}  // namespace gpusoak
