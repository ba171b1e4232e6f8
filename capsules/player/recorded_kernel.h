// A capsule's machine code, loaded and ready to launch.
#pragma once

#include <cuda.h>

#include "capsules/format/capsule.h"
#include "kernels/device/device.h"

namespace gpusoak {

class RecordedKernel {
 public:
  RecordedKernel(const Recording& recording, const Card& card);

  CUmodule module() const { return module_.get(); }
  CUfunction function() const { return function_; }
  /// Where the buffer is now.
  uint8_t* address_of(const Buffer& buffer) const;
  uint32_t most_blocks_per_sm() const;
  /// The dynamic shared memory that lets no more blocks than this be resident.
  uint32_t shared_bytes_for(uint32_t blocks_per_sm) const;
  void enqueue(uint32_t shared_bytes, CUstream stream) const;

 private:
  struct Unload {
    void operator()(CUmodule module) const;
  };

  uint32_t occupancy(uint32_t shared_bytes) const;

  const Capsule& capsule_;
  const Card& card_;
  std::unique_ptr<CUmod_st, Unload> module_;
  CUfunction function_ = nullptr;
  uint32_t most_shared_bytes_ = 0;
};

}  // namespace gpusoak
