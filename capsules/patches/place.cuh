// Which thread of the launch a patch runs in.
#pragma once

#include <cstdint>

namespace gpusoak {

__device__ __forceinline__ uint32_t own_block() {
  return blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
}
__device__ __forceinline__ uint32_t own_thread() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}
__device__ __forceinline__ uint32_t own_warp() { return own_thread() / 32; }
__device__ __forceinline__ uint32_t block_threads() { return blockDim.x * blockDim.y * blockDim.z; }

}  // namespace gpusoak
