#include "capsules/player/recorded_kernel.h"

#include <algorithm>
#include <utility>

#include "capsules/nvidia/driver.h"
#include "kernels/device/cuda_card.h"

namespace gpusoak {

RecordedKernel::RecordedKernel(const KernelNode& node, CUmodule module, const Card& card) : node_(node), card_(card) {
  GPUSOAK_DRIVER(cuModuleGetFunction, &function_, module, node.symbol.c_str());
  // Other nodes may have the same function.
  if (std::cmp_less(attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES), node.launch.shared_bytes))
    GPUSOAK_DRIVER(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                   node.launch.shared_bytes);
  if (card.architecture >= 90)
    GPUSOAK_DRIVER(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
}

int RecordedKernel::attribute(CUfunction_attribute which) const {
  int value = 0;
  GPUSOAK_DRIVER(cuFuncGetAttribute, &value, which, function_);
  return value;
}

void RecordedKernel::allow_all_shared_memory() {
  GPUSOAK_DRIVER(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                 card_.shared_capacity - attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES));
  GPUSOAK_DRIVER(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
                 CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
}

uint32_t RecordedKernel::occupancy(uint32_t shared_bytes) const {
  int blocks = 0;
  GPUSOAK_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function_, node_.launch.threads(), shared_bytes);
  return static_cast<uint32_t>(blocks);
}

uint32_t RecordedKernel::most_blocks_per_sm() const {
  const uint64_t needed = (node_.launch.blocks() + card_.sm_count - 1) / card_.sm_count;
  return static_cast<uint32_t>(std::clamp<uint64_t>(occupancy(node_.launch.shared_bytes), 1, needed));
}

uint32_t RecordedKernel::shared_bytes_for(uint32_t blocks_per_sm) const {
  const uint32_t recorded = node_.launch.shared_bytes;
  // All blocks of a cooperative launch have to be resident at once.
  if (blocks_per_sm >= most_blocks_per_sm() || node_.launch.cooperative) return recorded;
  return padding_for(blocks_per_sm, recorded, attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
                     [&](uint32_t bytes) { return occupancy(bytes); });
}

void RecordedKernel::enqueue(uint32_t shared_bytes, CUstream stream) const {
  const auto& [grid, block, cluster, recorded_shared_bytes, cooperative] = node_.launch;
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
  Bytes parameters = node_.parameters;
  size_t size = parameters.size();
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's own macros
  void* packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, parameters.data(), CU_LAUNCH_PARAM_BUFFER_SIZE, &size, nullptr};
  static const auto launch = GPUSOAK_DRIVER_FUNCTION(cuLaunchKernelEx);
  check_driver(launch(&config, function_, nullptr, size > 0 ? packed : nullptr), "cuLaunchKernelEx");
}

}  // namespace gpusoak
