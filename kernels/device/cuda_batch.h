#pragma once

#include "kernels/core/routine.h"
#include "kernels/device/cuda_card.h"

namespace gpusoak {

/// What a device's batches take turns to use.
struct BatchMemory {
  const CudaCard& gpu;
  DeviceArray<Word> output = device_array<Word>(kOutputBytes / sizeof(Word));
  DeviceArray<uint32_t> stamps = device_array<uint32_t>(kMaxSlots);
  DeviceArray<uint32_t> partners = device_array<uint32_t>(kMaxSlots);
  DeviceArray<Word> saved_words = device_array<Word>(2 * kMaxTileBytes / sizeof(Word));
  PinnedArray<Scoreboard> host_board = pinned_array<Scoreboard>(1);
  PinnedArray<Word> pinned = pinned_array<Word>(kPinnedBytes / sizeof(Word));
  DeviceArray<Word> workspace = nullptr;

  /// The job's frame, with its pointers into these buffers.
  Frame frame_for(const Job& job) const;
};

/// What one batch needs to itself while it lives. These are reused, since freeing memory waits for the GPU.
struct BatchResources {
  Stream stream = make_stream();
  SideStream side;
  Event uploaded = make_event();
  DeviceArray<Word> golden = device_array<Word>(kMaxGoldenBytes / sizeof(Word));
};

/// `shared_bytes` includes the padding that sets the job's occupancy.
std::unique_ptr<Batch> make_cuda_batch(BatchMemory& memory, std::shared_ptr<BatchResources> resources, const Job& job,
                                       uint32_t shared_bytes);

}  // namespace gpusoak
