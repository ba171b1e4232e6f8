#include "capsules/player/recorded_kernel.h"

#include <algorithm>

#include "capsules/nvidia/driver.h"
#include "kernels/device/cuda_card.h"

namespace gpusoak {

void RecordedKernel::Unload::operator()(CUmodule module) const { GPUSOAK_DRIVER_FUNCTION(cuModuleUnload)(module); }

RecordedKernel::RecordedKernel(const Recording& recording, const Card& card)
    : capsule_(recording.capsule), card_(card) {
  CUmodule module = nullptr;
  GPUSOAK_DRIVER(cuModuleLoadData, &module, recording.code.data());
  module_.reset(module);
  GPUSOAK_DRIVER(cuModuleGetFunction, &function_, module, capsule_.symbol.c_str());
  int static_bytes = 0;
  GPUSOAK_DRIVER(cuFuncGetAttribute, &static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function_);
  most_shared_bytes_ = card.shared_capacity - static_bytes;
  GPUSOAK_DRIVER(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, most_shared_bytes_);
  // The split between L1 and shared memory that gpusoak's own kernels have, so that their poison is still there.
  GPUSOAK_DRIVER(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                 CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
  if (card.architecture >= 90)
    GPUSOAK_DRIVER(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
}

uint8_t* RecordedKernel::address_of(const Buffer& buffer) const {
  CUdeviceptr address = buffer.address;
  size_t bytes = buffer.before.bytes;
  if (!buffer.variable.empty()) GPUSOAK_DRIVER(cuModuleGetGlobal, &address, &bytes, module(), buffer.variable.c_str());
  if (bytes != buffer.before.bytes) throw DeviceError("one of its variables has another size than in its code");
  return bits_as<uint8_t*>(address);
}

uint32_t RecordedKernel::occupancy(uint32_t shared_bytes) const {
  int blocks = 0;
  GPUSOAK_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function_, capsule_.launch.threads(),
                 shared_bytes);
  return static_cast<uint32_t>(blocks);
}

uint32_t RecordedKernel::most_blocks_per_sm() const {
  const uint64_t needed = (capsule_.launch.blocks() + card_.sm_count - 1) / card_.sm_count;
  return static_cast<uint32_t>(std::clamp<uint64_t>(occupancy(capsule_.launch.shared_bytes), 1, needed));
}

uint32_t RecordedKernel::shared_bytes_for(uint32_t blocks_per_sm) const {
  const uint32_t recorded = capsule_.launch.shared_bytes;
  // All blocks of a cooperative launch have to be resident at once.
  if (blocks_per_sm >= most_blocks_per_sm() || capsule_.launch.cooperative) return recorded;
  return padding_for(blocks_per_sm, recorded, most_shared_bytes_, [&](uint32_t bytes) { return occupancy(bytes); });
}

void RecordedKernel::enqueue(uint32_t shared_bytes, CUstream stream) const {
  const auto& [grid, block, cluster, recorded_shared_bytes, cooperative] = capsule_.launch;
  std::array<CUlaunchAttribute, 2> attributes{};
  unsigned count = 0;
  if (cluster[0] > 0) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    attributes[count].value.clusterDim = {cluster[0], cluster[1], cluster[2]};
    ++count;
  }
  if (cooperative) {
    attributes[count].id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
    attributes[count].value.cooperative = 1;
    ++count;
  }
  const CUlaunchConfig config{grid[0],  grid[1],      grid[2], block[0],          block[1],
                              block[2], shared_bytes, stream,  attributes.data(), count};
  Bytes parameters = capsule_.parameters;
  size_t size = parameters.size();
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's own macros
  void* packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, parameters.data(), CU_LAUNCH_PARAM_BUFFER_SIZE, &size, nullptr};
  static const auto launch = GPUSOAK_DRIVER_FUNCTION(cuLaunchKernelEx);
  check_driver(launch(&config, function_, nullptr, size > 0 ? packed : nullptr), "cuLaunchKernelEx");
}

}  // namespace gpusoak
