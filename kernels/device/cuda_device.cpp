// The checks on a real GPU: their memory, and the padding that sets a launch's occupancy.
#include <algorithm>
#include <mutex>

#include "kernels/device/cuda_batch.h"

namespace gpusoak {
namespace {

/// Left free for graphs, lazily loaded code and cuBLASLt.
constexpr uint64_t kDriverReserve = 384 * kMiB;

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
  CudaDevice(const std::string& uuid, const MemoryRequest& request)
      : gpu_(uuid), asked_bytes_(request.resolve(gpu_.testable_bytes())) {
    const Card& card = gpu_.card();
    for (const Kernel& kernel : all_kernels()) {
      if (!kernel.applies(card.architecture)) continue;
      for (const Entry entry : entries_of(kernel)) {
        allow_all_shared_memory(reinterpret_cast<const void*>(entry), card.shared_capacity);
      }
    }
    // One batch runs, one is being prepared, and one is spare for self-tests and votes.
    for (int i = 0; i < 3; ++i) resources_.push_back(std::make_shared<BatchResources>());
    allocate_workspace();
  }

  const Card& card() const override { return gpu_.card(); }
  bool confine(const Placement& closed, double most_seconds, const std::function<void()>& use) override {
    return gpu_.fence().hold(closed, most_seconds, use);
  }

  uint32_t max_blocks_per_sm(const Job& job) const override {
    return job.form->is_routine() ? 1 : occupancy(job, unpadded_shared_bytes(job));
  }

  std::unique_ptr<Batch> prepare(const Job& job) override {
    return make_cuda_batch(memory_, idle_resources(), job, job.form->is_routine() ? 0 : padded_shared_bytes(job));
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

  void allocate_workspace() {
    const uint64_t spare = std::max(gpu_.testable_bytes(), kDriverReserve) - kDriverReserve;
    gpu_.set_workspace(std::clamp(spare / kWorkspaceGrain * kWorkspaceGrain, kLeastWorkspace, asked_bytes_),
                       asked_bytes_);
    memory_.workspace = device_array<Word>(card().workspace_bytes / sizeof(Word));
  }

  uint32_t least_shared_bytes(const Job& job, uint32_t blocks_per_sm) const {
    return padding_for(blocks_per_sm, unpadded_shared_bytes(job), card().shared_capacity + 1,
                       [&](uint32_t bytes) { return occupancy(job, bytes); });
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

  CudaCard gpu_;
  uint64_t asked_bytes_;
  BatchMemory memory_{gpu_};
  std::mutex mutex_;
  std::vector<std::shared_ptr<BatchResources>> resources_;
};

}  // namespace

std::unique_ptr<Device> open_cuda_device(const std::string& uuid, const MemoryRequest& memory) {
  return std::make_unique<CudaDevice>(uuid, memory);
}

}  // namespace gpusoak
