// A capsule's code and memory on the GPU, with a copy of that memory as it was before the first node.
#pragma once

#include <map>

#include "capsules/player/piece_kernels.h"
#include "capsules/player/recorded_addresses.h"
#include "capsules/player/recorded_kernel.h"
#include "kernels/device/cuda_card.h"

namespace gpusoak {

/// Values that the host has put on the device.
template <class T>
class DeviceList {
 public:
  DeviceList() = default;
  DeviceList(const CudaCard& gpu, const std::vector<T>& values)
      : memory_(values.empty() ? nullptr : device_array<T>(values.size())), size_(values.size()) {
    gpu.upload(memory_.get(), values);
  }

  std::span<T> get() const { return {memory_.get(), size_}; }

 private:
  DeviceArray<T> memory_;
  size_t size_ = 0;
};

class RecordedNodes {
 public:
  /// Throws AddressTaken or DeviceError.
  RecordedNodes(const CudaCard& gpu, Reservations& reservations, const Recording& recording);

  CUmodule module(uint32_t index) const { return modules_[index].get(); }
  RecordedKernel& kernel(uint32_t node) { return kernels_.at(node); }
  const RecordedKernel& kernel(uint32_t node) const { return kernels_.at(node); }
  uint8_t* live(const BufferRange& range) const { return live_[range.buffer] + range.offset; }
  uint8_t* kept(const BufferRange& range) const { return copy_.get() + copy_offsets_[range.buffer] + range.offset; }
  /// For piece_kernels.h.
  std::vector<LivePiece> live_pieces(std::span<const BufferRange> pieces) const;
  std::vector<PiecePair> pairs_in(std::span<const BufferRange> ranges) const;

  void upload_copy() const;
  Bytes read(const BufferRange& range) const;
  /// With the shared memory that was recorded.
  void enqueue(uint32_t node, cudaStream_t stream) const;

 private:
  struct Unload {
    void operator()(CUmodule module) const;
  };

  uint8_t* address_of(const Buffer& buffer) const;
  uint8_t* address_of(const MemoryArea& area) const;

  const CudaCard& gpu_;
  const Recording& recording_;
  RecordedAddresses addresses_;
  std::vector<std::unique_ptr<CUmod_st, Unload>> modules_;
  std::map<uint32_t, RecordedKernel> kernels_;       ///< by node
  std::map<uint32_t, DeviceList<uint8_t>> uploads_;  ///< likewise
  std::vector<uint8_t*> live_;
  std::vector<uint64_t> copy_offsets_;
  DeviceArray<uint8_t> copy_;
};

}  // namespace gpusoak
