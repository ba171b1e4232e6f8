// A single launch on a real GPU. After each trial, every byte of its memory is compared and restored.
#include "capsules/player/cuda_capsule.h"
#include "capsules/player/pieces.h"
#include "capsules/player/whole_comparison.h"

namespace gpusoak {
namespace {

class CudaLaunch final : public CudaCapsule {
 public:
  CudaLaunch(const CudaCard& gpu, Reservations& reservations, const Recording& recording)
      : CudaCapsule(gpu, reservations, recording), kernel_(nodes().kernel(0)) {
    kernel_.allow_all_shared_memory();
    std::vector<Piece> pieces;
    for (const BufferRange& buffer : recording.capsule.all_memory()) add_pieces(buffer, pieces);
    pieces_ = {gpu, pieces};
  }

  void patch(Patcher& patcher, const Patches& patches) {
    delays_.emplace(patcher, nodes().module(recording().capsule.kernel().module), kernel_, patches);
  }

  uint32_t most_blocks_per_sm() const override { return kernel_.most_blocks_per_sm(); }
  Execution execution() override { return delays_ ? delays_->execution() : Execution(); }

  std::vector<Bytes> sample(const Conditions& conditions) override {
    begin(conditions, 0);
    enqueue_disturbed_work(conditions);
    std::vector<Bytes> contents;
    for (const BufferRange& buffer : recording().capsule.all_memory()) contents.push_back(nodes().read(buffer));
    return contents;
  }

 private:
  void add_pieces(const BufferRange& whole, std::vector<Piece>& pieces) {
    const uint32_t index = whole.buffer;
    const Bytes& before = recording().before[index];
    const Bytes& after = recording().after[index];
    uint8_t* const live = nodes().live(whole);
    const uint8_t* const kept = nodes().kept(whole);
    const uint8_t* const expected = before == after ? kept : results_.emplace_back(gpu(), after).get().data();
    for (const auto& [offset, size, is_unwritten, changes] :
         cut_into_pieces(recording().capsule.buffers[index], before, after)) {
      pieces.push_back(
          {live + offset, kept + offset, (changes ? expected : kept) + offset, offset, size, index, is_unwritten});
      if (changes && size >= sizeof(Word) && bits_as<uintptr_t>(live) % sizeof(Word) == 0)
        outputs_.emplace_back(reinterpret_cast<Word*>(live + offset), size / sizeof(Word));
    }
  }

  void enqueue_restoration(const Conditions& conditions, bool compares) const {
    gpusoak::enqueue_restoration(
        {pieces_.get().data(), static_cast<uint32_t>(pieces_.get().size()), conditions.poison_unwritten, compares,
         progress(), trial_digests(), log_.get(), differences_.get(), scores_.get()},
        gpu().stream());
  }

  bool can_be_a_graph() const override { return !delays_; }

  void begin_batch(const Conditions& conditions) override {
    shared_bytes_ = kernel_.shared_bytes_for(conditions.blocks_per_sm);
    if (delays_) delays_->begin_batch(conditions, gpu().stream());
    gpu().upload(scores_.get(), std::vector<BufferScore>(recording().before.size()));
    GPUSOAK_CUDA(cudaMemsetAsync(log_.get(), 0, sizeof(DifferenceLog), gpu().stream()));
    enqueue_restoration(conditions, false);
  }

  void enqueue_work(const Conditions& /*conditions*/) override { kernel_.enqueue(shared_bytes_, gpu().stream()); }

  void enqueue_end_of_trial(const Conditions& conditions) override {
    if (conditions.fault && !outputs_.empty())
      enqueue_planting(*conditions.fault, outputs_[dice().wide() % outputs_.size()], gpu().stream());
    enqueue_restoration(conditions, true);
  }

  void end_batch(const Conditions& conditions, Playback& playback) override {
    if (playback.failures() > 0) {
      const uint32_t logged = gpu().download(log_.get(), 1).front().count;
      playback.differences = gpu().download(differences_.get(), std::min(logged, kMostDifferences));
      playback.buffers = gpu().download(scores_.get(), recording().before.size());
    }
    if (delays_ && conditions.watches_accesses) playback.accesses = accesses_seen(*delays_, playback.differences);
  }

  AccessesSeen accesses_seen(Delays& delays, std::span<const Difference> differences) {
    AccessesSeen seen = delays.read_accesses();
    for (const auto& [offset, actual, buffer] : differences) {
      const Bytes& after = recording().after[buffer];
      uint64_t mask = actual ^ unit_at(after.data(), after.size(), offset);
      for (uint64_t at = offset; mask != 0; at += sizeof(Word), mask >>= 32) {
        if (static_cast<Word>(mask) != 0 && !delays.is_target(bits_as<uint64_t>(nodes().live({buffer, at}))))
          seen.buffers_off_target.insert(buffer);
      }
    }
    return seen;
  }

  RecordedKernel& kernel_;
  std::vector<DeviceList<uint8_t>> results_;  ///< of the buffers that it changes
  DeviceList<Piece> pieces_;
  std::vector<std::span<Word>> outputs_;  ///< where faults are planted
  DeviceArray<DifferenceLog> log_ = device_array<DifferenceLog>(1);
  DeviceArray<Difference> differences_ = device_array<Difference>(kMostDifferences);
  DeviceArray<BufferScore> scores_ = device_array<BufferScore>(kMostBuffers);
  std::optional<Delays> delays_;
  uint32_t shared_bytes_ = 0;
};

}  // namespace

std::unique_ptr<LoadedCapsule> load_cuda_launch(const CudaCard& gpu, Reservations& reservations,
                                                const Recording& recording, std::optional<Patcher>& patcher,
                                                const Patches& patches) {
  auto launch = std::make_unique<CudaLaunch>(gpu, reservations, recording);
  if (patcher && patches.any()) launch->patch(*patcher, patches);
  return launch;
}

}  // namespace gpusoak
