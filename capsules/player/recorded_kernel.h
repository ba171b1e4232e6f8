// One of a capsule's launches, with its machine code loaded.
#pragma once

#include <cuda.h>

#include "capsules/format/capsule.h"
#include "kernels/device/device.h"

namespace gpusoak {

class RecordedKernel {
 public:
  RecordedKernel(const KernelNode& node, CUmodule module, const Card& card);

  CUfunction function() const { return function_; }
  const std::string& symbol() const { return node_.symbol; }
  /// Static and dynamic, as it was launched.
  uint32_t used_shared_bytes() const {
    return attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) + node_.launch.shared_bytes;
  }
  /// Gives it the split between L1 and shared memory that gpusoak's own kernels have, so that their poison is still
  /// there, and lets it be padded.
  void allow_all_shared_memory();
  uint32_t most_blocks_per_sm() const;
  /// The dynamic shared memory that lets no more blocks than this be resident.
  uint32_t shared_bytes_for(uint32_t blocks_per_sm) const;
  void enqueue(uint32_t shared_bytes, CUstream stream) const;

 private:
  int attribute(CUfunction_attribute which) const;
  uint32_t occupancy(uint32_t shared_bytes) const;

  const KernelNode& node_;
  const Card& card_;
  CUfunction function_ = nullptr;
};

}  // namespace gpusoak
