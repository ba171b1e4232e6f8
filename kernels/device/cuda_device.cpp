// A real GPU: its context, its memory, and the padding that sets a launch's occupancy.
#include <cuda_occupancy.h>
#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "kernels/device/cuda_batch.h"
#include "kernels/device/cuda_ordinal.h"
#include "kernels/device/unified_memory.h"

namespace gpusoak {
namespace {

/// Left free for graphs, lazily loaded code and cuBLASLt.
constexpr uint64_t kDriverReserve = 384 * kMiB;

cudaDeviceProp properties_of(int ordinal) {
  cudaDeviceProp properties{};
  GPUSOAK_CUDA(cudaGetDeviceProperties(&properties, ordinal));
  return properties;
}

Card describe(const cudaDeviceProp& properties) {
  Card card{.architecture = properties.major * 10 + properties.minor,
            .sm_count = static_cast<uint32_t>(properties.multiProcessorCount),
            .shared_capacity = static_cast<uint32_t>(properties.sharedMemPerBlockOptin)};
  const cudaOccDeviceProp occupancy_properties(properties);
  if (int unit = 0; cudaOccSMemAllocationGranularity(&unit, &occupancy_properties) == CUDA_OCC_SUCCESS) {
    card.shared_unit = static_cast<uint32_t>(unit);
  }
  return card;
}

uint64_t free_testable_bytes(const cudaDeviceProp& properties) {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  GPUSOAK_CUDA(cudaMemGetInfo(&free_bytes, &total_bytes));
  return testable_bytes(free_bytes, properties.integrated != 0);
}

uint32_t occupancy(const Job& job, uint32_t shared_bytes) {
  int blocks = 0;
  GPUSOAK_CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, reinterpret_cast<const void*>(job.form->entry()),
                                                             static_cast<int>(job.launch.block), shared_bytes));
  return static_cast<uint32_t>(blocks);
}

uint32_t unpadded_shared_bytes(const Job& job) {
  const std::optional<Shortfall> shortfall = job.form->shortfall();
  return shortfall ? shortfall->given : job.shape().shared_bytes;
}

class CudaDevice final : public Device {
 public:
  CudaDevice(const cudaDeviceProp& properties, uint64_t asked_bytes) : bench_{describe(properties)} {
    const Card& card = bench_.card;
    load_comparison(card);
    load_injection(card);
    load_stress(card);
    for (const Kernel& kernel : all_kernels()) {
      if (!kernel.applies(card.architecture)) continue;
      for (const Entry entry : entries_of(kernel)) {
        allow_all_shared_memory(reinterpret_cast<const void*>(entry), card.shared_capacity);
      }
    }
    // One batch runs, one is being prepared, and one is spare for self-tests and votes.
    for (int i = 0; i < 3; ++i) resources_.push_back(std::make_shared<BatchResources>());
    GPUSOAK_CUDA(cudaMemsetAsync(bench_.scratch.get(), 0, kScratchWords * sizeof(Word), bench_.stream.get()));
    allocate_workspace(asked_bytes, free_testable_bytes(properties));
  }

  const Card& card() const override { return bench_.card; }

  uint32_t max_blocks_per_sm(const Job& job) const override {
    return job.form->is_routine() ? 1 : occupancy(job, unpadded_shared_bytes(job));
  }

  std::unique_ptr<Batch> prepare(const Job& job) override {
    return make_cuda_batch(bench_, idle_resources(), job, job.form->is_routine() ? 0 : padded_shared_bytes(job));
  }

 private:
  static std::vector<Entry> entries_of(const Kernel& kernel) {
    std::vector<Entry> entries;
    for (const Form& form : kernel.forms) {
      if (!form.is_routine()) entries.push_back(form.entry());
      if (const auto prepare = form.prepare()) entries.push_back(*prepare);
    }
    return entries;
  }

  void allocate_workspace(uint64_t asked, uint64_t free_bytes) {
    const uint64_t spare = free_bytes > kDriverReserve ? free_bytes - kDriverReserve : 0;
    bench_.card.workspace_asked = asked;
    bench_.card.workspace_bytes = std::clamp(spare / kWorkspaceGrain * kWorkspaceGrain, kLeastWorkspace, asked);
    bench_.workspace = device_array<Word>(bench_.card.workspace_bytes / sizeof(Word));
  }

  /// The least shared memory at which the occupancy API allows no more than this many blocks per SM.
  uint32_t least_shared_bytes(const Job& job, uint32_t blocks_per_sm) const {
    uint32_t low = unpadded_shared_bytes(job);
    uint32_t high = card().shared_capacity + 1;
    while (low < high) {
      const uint32_t middle = low + (high - low) / 2;
      if (occupancy(job, middle) <= blocks_per_sm) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  }

  uint32_t padded_shared_bytes(const Job& job) const {
    if (job.form->shortfall()) return unpadded_shared_bytes(job);
    // On Hopper, a block finds what an earlier one left only if the blocks take equal shares of all shared memory.
    if (!job.launch.poison_shared) return least_shared_bytes(job, job.launch.blocks_per_sm - 1) - 1;
    // As little as possible otherwise, which leaves room for stress blocks.
    return least_shared_bytes(job, job.launch.blocks_per_sm);
  }

  std::shared_ptr<BatchResources> idle_resources() {
    const std::scoped_lock lock(mutex_);
    const auto idle = std::ranges::find_if(resources_, [](const auto& entry) { return entry.use_count() == 1; });
    return idle != resources_.end() ? *idle : resources_.emplace_back(std::make_shared<BatchResources>());
  }

  Bench bench_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<BatchResources>> resources_;
};

}  // namespace

int cuda_ordinal(const std::string& uuid) {
  int count = 0;
  GPUSOAK_CUDA(cudaGetDeviceCount(&count));
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    if (uuid.empty() || uuid == uuid_text(properties_of(ordinal).uuid.bytes)) return ordinal;
  }
  throw DeviceError(fmt::format("CUDA doesn't show {}", uuid));
}

std::unique_ptr<Device> open_cuda_device(const std::string& uuid, const MemoryRequest& memory) {
  const int ordinal = cuda_ordinal(uuid);
  const cudaDeviceProp properties = properties_of(ordinal);
  GPUSOAK_CUDA(cudaSetDevice(ordinal));
  GPUSOAK_CUDA(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
  return std::make_unique<CudaDevice>(properties, memory.resolve(free_testable_bytes(properties)));
}

}  // namespace gpusoak
