// What checks and capsules need alike to run batches on a real GPU.
#pragma once

#include "kernels/device/fence.h"
#include "kernels/device/steps.h"

namespace gpusoak {

/// CUDA's number for the card with this UUID, or without one, for the first. Throws a DeviceError.
int cuda_ordinal(const std::string& uuid);

/// An open GPU, with the stream on which its batches take turns.
class CudaCard {
 public:
  explicit CudaCard(const std::string& uuid);

  int ordinal() const { return ordinal_; }
  const Card& card() const { return card_; }
  /// How much of the memory that is free now may be tested.
  uint64_t testable_bytes() const;
  void set_workspace(uint64_t bytes, uint64_t asked);

  cudaStream_t stream() const { return stream_.get(); }
  Scoreboard* board() const { return board_.get(); }
  Word* scratch() const { return scratch_.get(); }
  Fence& fence() { return fence_; }

  /// The seconds that the GPU takes for what `enqueue_work` gives the stream. `meanwhile` is repeated until then.
  double time(const std::function<void()>& enqueue_work, const std::function<void()>& meanwhile = {}) const;

  /// Times one trial, then queues as many as fill the budget, and sleeps. `enqueue_trials` is given up to `most_queued`
  /// at a time, in whole grains where there are enough. Returns the seconds that the GPU took.
  double fill(const Budget& budget, uint32_t grain, uint32_t most_queued,
              const std::function<void(uint32_t)>& enqueue_trials, const std::function<void()>& meanwhile = {}) const;

  template <class T>
  void upload(T* to, const std::vector<T>& from) const {
    if (from.empty()) return;
    GPUSOAK_CUDA(cudaMemcpyAsync(to, from.data(), from.size() * sizeof(T), cudaMemcpyHostToDevice, stream()));
  }

  template <class T>
  std::vector<T> download(const T* from, size_t count) const {
    std::vector<T> values(count);
    if (count == 0) return values;
    GPUSOAK_CUDA(cudaMemcpyAsync(values.data(), from, count * sizeof(T), cudaMemcpyDeviceToHost, stream()));
    GPUSOAK_CUDA(cudaStreamSynchronize(stream()));
    return values;
  }

 private:
  int ordinal_;
  Card card_;
  Stream stream_ = make_stream();
  Event started_ = make_event();
  Event finished_ = make_event();
  DeviceArray<Word> scratch_ = device_array<Word>(kScratchWords);
  DeviceArray<Scoreboard> board_ = device_array<Scoreboard>(1);
  Fence fence_{card_};
};

/// For work that runs beside a launch.
class SideStream {
 public:
  cudaStream_t get() const { return stream_.get(); }
  /// What it is given from now on comes after all that `main` has so far.
  void fork_from(cudaStream_t main) const;
  void join(cudaStream_t main) const;

 private:
  Stream stream_ = make_stream();
  Event forked_ = make_event();
  Event joined_ = make_event();
};

/// The least shared memory, from `least` to `most` bytes, at which no more than this many blocks fit on an SM.
uint32_t padding_for(uint32_t blocks_per_sm, uint32_t least, uint32_t most,
                     const std::function<uint32_t(uint32_t)>& occupancy);

}  // namespace gpusoak
