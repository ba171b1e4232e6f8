// Capsules on a real GPU. Memory is restored and compared there, and only digests and the first differences come back.
#include <utility>

#include "capsules/player/capsule_steps.h"
#include "capsules/player/patcher.h"
#include "capsules/player/pieces.h"
#include "capsules/player/recorded_addresses.h"
#include "capsules/player/recorded_kernel.h"
#include "kernels/device/cuda_card.h"

namespace gpusoak {
namespace {

/// The driver spins once its launch queue is full.
constexpr uint32_t kMostQueuedTrials = 128;

uint64_t aligned(uint64_t bytes) { return (bytes + kPieceAlignment - 1) / kPieceAlignment * kPieceAlignment; }

class CudaCapsule final : public LoadedCapsule {
 public:
  CudaCapsule(const CudaCard& gpu, Reservations& reservations, const Recording& recording)
      : gpu_(gpu),
        recording_(recording),
        addresses_(recording.capsule.buffers, reservations, gpu.ordinal()),
        kernel_(recording, gpu.card()) {
    upload_contents();
    GPUSOAK_CUDA(cudaDeviceSynchronize());
  }

  void patch(Patcher& patcher, const Patches& patches) {
    delays_.emplace(patcher, kernel_.module(), kernel_.function(), recording_.capsule.symbol, patches);
  }

  uint32_t most_blocks_per_sm() const override { return kernel_.most_blocks_per_sm(); }
  Execution execution() override { return delays_ ? delays_->execution() : Execution(); }

  Playback run(const Conditions& conditions, const Budget& budget, uint64_t salt) override {
    begin(conditions, salt);
    uint32_t done = 0;
    const double seconds = gpu_.fill({budget.time, std::min(budget.trials, kMostTrialsPerBatch)}, 1, kMostQueuedTrials,
                                     [&](uint32_t trials) {
                                       for (; trials > 0; --trials) enqueue_trial(conditions, done++, salt);
                                     });
    return playback(done, seconds);
  }

  std::vector<Bytes> sample(const Conditions& conditions) override {
    begin(conditions, 0);
    enqueue_launch(conditions, 0);
    std::vector<Bytes> contents;
    for (const Buffer& buffer : recording_.capsule.buffers)
      contents.push_back(gpu_.download(kernel_.address_of(buffer), buffer.before.bytes));
    return contents;
  }

 private:
  cudaStream_t stream() const { return gpu_.stream(); }

  void upload_contents() {
    const std::vector<Buffer>& buffers = recording_.capsule.buffers;
    std::vector<std::vector<PieceLayout>> layouts;
    const auto changes = [&](size_t index) { return std::ranges::any_of(layouts[index], &PieceLayout::changes); };
    uint64_t bytes = 0;
    for (size_t index = 0; index < buffers.size(); ++index) {
      layouts.push_back(cut_into_pieces(buffers[index], recording_.before[index], recording_.after[index]));
      bytes += aligned(buffers[index].before.bytes) * (changes(index) ? 2 : 1);
    }
    copies_ = device_array<uint8_t>(bytes);
    uint8_t* next = copies_.get();
    const auto place = [&](const Bytes& content) {
      gpu_.upload(next, content);
      return std::exchange(next, next + aligned(content.size()));
    };

    std::vector<Piece> pieces;
    for (uint32_t index = 0; index < buffers.size(); ++index) {
      uint8_t* const live = kernel_.address_of(buffers[index]);
      const uint8_t* const after = place(recording_.after[index]);
      const uint8_t* const before = changes(index) ? place(recording_.before[index]) : after;
      for (const auto& [offset, size, is_unwritten, is_changed] : layouts[index]) {
        pieces.push_back(
            {live + offset, (is_changed ? before : after) + offset, after + offset, offset, size, index, is_unwritten});
        if (is_changed && size >= sizeof(Word) && bits_as<uintptr_t>(live) % sizeof(Word) == 0)
          outputs_.emplace_back(reinterpret_cast<Word*>(live + offset), size / sizeof(Word));
      }
    }
    piece_count_ = static_cast<uint32_t>(pieces.size());
    pieces_ = device_array<Piece>(pieces.size());
    gpu_.upload(pieces_.get(), pieces);
  }

  Restoration restoration(const Conditions& conditions, std::optional<uint32_t> trial) const {
    return {pieces_.get(),  piece_count_, conditions.poison_unwritten, trial.has_value(), trial.value_or(0),
            digests_.get(), log_.get(),   differences_.get(),          buffers_.get()};
  }

  void begin(const Conditions& conditions, uint64_t salt) {
    shared_bytes_ = kernel_.shared_bytes_for(conditions.blocks_per_sm);
    if (delays_) delays_->choose(conditions.delayed, stream());
    std::vector<Scoreboard> planting(1);
    planting.front().salt = salt;
    gpu_.upload(gpu_.board(), planting);
    gpu_.upload(buffers_.get(), std::vector<BufferScore>(recording_.before.size()));
    GPUSOAK_CUDA(cudaMemsetAsync(log_.get(), 0, sizeof(DifferenceLog), stream()));
    GPUSOAK_CUDA(cudaMemsetAsync(digests_.get(), 0, kMostTrialsPerBatch * sizeof(uint64_t), stream()));
    enqueue_restoration(restoration(conditions, std::nullopt), stream());
  }

  void enqueue_launch(const Conditions& conditions, uint64_t seed) const {
    enqueue_shared_fill(conditions.poison_shared ? kPoison : 0, gpu_.card(), stream());
    if (conditions.stress == Stress::none && !conditions.other_sms) return kernel_.enqueue(shared_bytes_, stream());
    side_.fork_from(stream());
    if (conditions.other_sms) enqueue_sm_occupation(seed, gpu_.card(), side_.get(), stream());
    if (conditions.stress != Stress::none) enqueue_stress(conditions.stress, gpu_.scratch(), gpu_.card(), side_.get());
    kernel_.enqueue(shared_bytes_, stream());
    side_.join(stream());
  }

  void enqueue_planting(const Fault& fault, uint32_t trial, uint64_t seed) const {
    if (outputs_.empty()) return;
    const Frame frame{.progress = &gpu_.board()->progress, .trial_offset = trial, .slots = 1};
    enqueue_fault(fault, frame, outputs_[seed % outputs_.size()], gpu_.board(), stream());
  }

  void enqueue_trial(const Conditions& conditions, uint32_t trial, uint64_t salt) const {
    enqueue_launch(conditions, mix(salt + trial));
    if (conditions.fault) enqueue_planting(*conditions.fault, trial, mix(salt + trial));
    enqueue_restoration(restoration(conditions, trial), stream());
  }

  Playback playback(uint32_t trials, double seconds) const {
    Playback result{.digests = gpu_.download(reinterpret_cast<const uint64_t*>(digests_.get()), trials),
                    .planted = gpu_.download(&gpu_.board()->planted, 1).front(),
                    .device_seconds = seconds};
    if (result.failures() == 0) return result;
    const uint32_t logged = gpu_.download(log_.get(), 1).front().count;
    result.differences = gpu_.download(differences_.get(), std::min(logged, kMostDifferences));
    result.buffers = gpu_.download(buffers_.get(), recording_.before.size());
    return result;
  }

  const CudaCard& gpu_;
  const Recording& recording_;
  RecordedAddresses addresses_;
  RecordedKernel kernel_;
  SideStream side_;
  DeviceArray<unsigned long long> digests_ = device_array<unsigned long long>(kMostTrialsPerBatch);
  DeviceArray<DifferenceLog> log_ = device_array<DifferenceLog>(1);
  DeviceArray<Difference> differences_ = device_array<Difference>(kMostDifferences);
  DeviceArray<BufferScore> buffers_ = device_array<BufferScore>(kMostBuffers);
  DeviceArray<uint8_t> copies_;
  DeviceArray<Piece> pieces_;
  uint32_t piece_count_ = 0;
  std::vector<std::span<Word>> outputs_;  ///< where faults are planted
  std::optional<Delays> delays_;
  uint32_t shared_bytes_ = 0;
};

class CudaPlayer final : public Player {
 public:
  CudaPlayer(const std::string& uuid, const MemoryRequest& memory, const std::optional<std::string>& sanitizer)
      : patcher_(sanitizer), gpu_(uuid) {
    load_capsule_steps(card());
    const uint64_t testable = gpu_.testable_bytes();
    gpu_.set_workspace(std::min(memory.resolve(testable), testable), 0);
  }

  const Card& card() const override { return gpu_.card(); }
  bool confine(const Placement& closed, double most_seconds, const std::function<void()>& use) override {
    return gpu_.fence().hold(closed, most_seconds, use);
  }
  std::string missing_for_delays() const override { return patcher_ ? patcher_->problem() : "none were asked for"; }
  void reserve(std::span<const Buffer> buffers) override { reservations_.add(buffers); }

  std::unique_ptr<LoadedCapsule> load(const Recording& recording, const Patches& patches) override {
    auto capsule = std::make_unique<CudaCapsule>(gpu_, reservations_, recording);
    if (patches.any() && !patcher_) throw DeviceError(missing_for_delays());
    if (patches.any() && patcher_) capsule->patch(*patcher_, patches);
    return capsule;
  }

 private:
  std::optional<Patcher> patcher_;
  CudaCard gpu_;
  Reservations reservations_;
};

}  // namespace

std::unique_ptr<Player> open_cuda_player(const std::string& uuid, const MemoryRequest& memory,
                                         const std::optional<std::string>& sanitizer) {
  return std::make_unique<CudaPlayer>(uuid, memory, sanitizer);
}

}  // namespace gpusoak
