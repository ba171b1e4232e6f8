// Patches random delays into a kernel's machine code, through the Sanitizer API.
#pragma once

#include <cuda.h>

#include "capsules/player/delay_table.h"
#include "capsules/player/player.h"
#include "capsules/player/recorded_kernel.h"
#include "kernels/core/cuda.h"
#include "kernels/core/shared_library.h"

namespace gpusoak {

class Patcher {
 public:
  /// Before CUDA starts. `path` is the library's file, its folder, or empty to search.
  explicit Patcher(const std::string& path);

  /// Why nothing can be patched, or nothing.
  const std::string& problem() const { return problem_; }
  /// Returns the address of the kernel's first instruction. `table` is on the device.
  uint64_t patch(CUmodule module, CUfunction function, const std::string& symbol, const Patches& patches,
                 DelayTable* table);

 private:
  template <class Function, class... Arguments>
  void call(const char* name, Arguments... arguments) const;

  std::optional<SharedLibrary> library_;
  std::string problem_;
  bool has_patches_ = false;
};

/// The delays of one loaded kernel.
class Delays {
 public:
  Delays(Patcher& patcher, CUmodule module, const RecordedKernel& kernel, const Patches& patches);

  /// While the device is idle.
  void begin_batch(const Conditions& conditions, cudaStream_t stream);
  Execution execution();
  /// Of a batch of one trial that has watched them.
  AccessesSeen read_accesses();
  /// After that: whether an atomic has written the word at this address.
  bool is_target(uint64_t address) const {
    return table_->watch.is_target[address / sizeof(Word) % AccessWatch::kWords] != 0;
  }

 private:
  void download();

  DeviceArray<DelayTable> on_device_ = device_array<DelayTable>(1);
  DeviceArray<SharedHistory> shared_history_;  ///< it is large, and few kernels are ever watched
  std::unique_ptr<DelayTable> table_ = std::make_unique<DelayTable>();
};

}  // namespace gpusoak
