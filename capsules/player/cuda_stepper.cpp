#include "capsules/player/cuda_capsule.h"
#include "capsules/player/disturbances.h"
#include "capsules/player/pieces.h"

namespace gpusoak {
namespace {

class CudaStepper final : public Stepper {
 public:
  CudaStepper(const CudaCard& gpu, Reservations& reservations, const Recording& recording)
      : gpu_(gpu),
        nodes_(gpu, reservations, recording),
        all_pieces_(cut_into_pieces(recording.capsule.all_memory())),
        all_pairs_(gpu, nodes_.pairs_in(all_pieces_)) {
    gpu.upload(gpu.board(), std::vector<Scoreboard>(1));
    enqueue_copies(all_pairs_.get(), Direction::to_live, gpu.stream());
  }

  void start_again() override {
    nodes_.upload_copy();
    enqueue_copies(all_pairs_.get(), Direction::to_live, gpu_.stream());
  }

  double run(uint32_t node, const Conditions& conditions) override {
    const auto enqueue_node = [&] { nodes_.enqueue(node, gpu_.stream()); };
    if (conditions == Conditions()) return gpu_.time(enqueue_node);
    enqueue_advance(gpu_.board(), 1, gpu_.stream());
    return gpu_.time([&] { enqueue_disturbed(gpu_, side_, conditions, enqueue_node); });
  }

  std::vector<BufferRange> changes() override {
    auto* const found = room_for<ChangedBytes>(answers_, all_pieces_.size());
    enqueue_change_search(all_pairs_.get(), found, gpu_.stream());
    const std::vector<ChangedBytes> changed = gpu_.download(found, all_pieces_.size());
    std::vector<BufferRange> ranges;
    for (size_t i = 0; i < changed.size(); ++i) {
      const auto [first, end] = changed[i];
      if (end > 0) ranges.push_back({all_pieces_[i].buffer, all_pieces_[i].offset + first, end - first});
    }
    return ranges;
  }

  void keep(std::span<const BufferRange> ranges) override {
    enqueue_copies(on_device(nodes_.pairs_in(ranges)), Direction::to_kept, gpu_.stream());
  }

  void restore(std::span<const BufferRange> ranges) override {
    enqueue_copies(on_device(nodes_.pairs_in(ranges)), Direction::to_live, gpu_.stream());
  }

  std::vector<uint64_t> digests(std::span<const BufferRange> pieces, bool ignores_poison) override {
    auto* const found = room_for<uint64_t>(answers_, pieces.size());
    enqueue_digests(on_device(nodes_.live_pieces(pieces)), ignores_poison, found, gpu_.stream());
    return gpu_.download(found, pieces.size());
  }

  Bytes read(const BufferRange& range) override { return nodes_.read(range); }

  void write(const BufferRange& range, std::span<const uint8_t> contents) override {
    auto* const staging = room_for<uint8_t>(questions_, range.bytes);
    GPUSOAK_CUDA(cudaMemcpyAsync(staging, contents.data(), range.bytes, cudaMemcpyHostToDevice, gpu_.stream()));
    enqueue_write({nodes_.live(range), staging, range.bytes}, gpu_.stream());
  }

  void fill(const BufferRange& range, uint8_t value) override {
    enqueue_write({.to = nodes_.live(range), .bytes = range.bytes, .pattern = value * 0x01010101U}, gpu_.stream());
  }

 private:
  /// It grows as needed. All that uses it is on one stream.
  struct Room {
    DeviceArray<uint8_t> memory;
    size_t bytes = 0;
  };

  template <class T>
  static T* room_for(Room& room, size_t count) {
    const size_t bytes = (count + 1) * sizeof(T);
    if (bytes > room.bytes) room = {device_array<uint8_t>(bytes), bytes};
    return reinterpret_cast<T*>(room.memory.get());
  }

  template <class T>
  std::span<const T> on_device(const std::vector<T>& values) {
    T* const place = room_for<T>(questions_, values.size());
    gpu_.upload(place, values);
    return {place, values.size()};
  }

  const CudaCard& gpu_;
  RecordedNodes nodes_;
  SideStream side_;
  std::vector<BufferRange> all_pieces_;
  DeviceList<PiecePair> all_pairs_;
  Room questions_;
  Room answers_;
};

}  // namespace

std::unique_ptr<Stepper> load_cuda_stepper(const CudaCard& gpu, Reservations& reservations,
                                           const Recording& recording) {
  return std::make_unique<CudaStepper>(gpu, reservations, recording);
}

}  // namespace gpusoak
