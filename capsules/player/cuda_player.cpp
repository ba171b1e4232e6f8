// Capsules on a real GPU. Memory is restored and compared there, and only digests and the first differences come back.
#include <cmath>
#include <utility>

#include "capsules/player/capsule_steps.h"
#include "capsules/player/patcher.h"
#include "capsules/player/pieces.h"
#include "capsules/player/recorded_addresses.h"
#include "capsules/player/recorded_kernel.h"
#include "kernels/device/cuda_ordinal.h"
#include "kernels/device/steps.h"
#include "kernels/device/unified_memory.h"

namespace gpusoak {
namespace {

/// The driver spins once its launch queue is full.
constexpr uint32_t kMostQueuedTrials = 128;

/// What all capsules of a process share.
struct Stage {
  int device = 0;
  Card card = {};
  Stream stream = make_stream();
  Stream side_stream = make_stream();
  Event started = make_event();
  Event finished = make_event();
  Event forked = make_event();
  Event joined = make_event();
  DeviceArray<Word> scratch = device_array<Word>(kScratchWords);
  DeviceArray<Scoreboard> planting = device_array<Scoreboard>(1);
  DeviceArray<unsigned long long> digests = device_array<unsigned long long>(kMostTrialsPerBatch);
  DeviceArray<DifferenceLog> log = device_array<DifferenceLog>(1);
  DeviceArray<Difference> differences = device_array<Difference>(kMostDifferences);
  DeviceArray<BufferScore> buffers = device_array<BufferScore>(kMostBuffers);

  template <class T>
  void upload(T* to, const std::vector<T>& from) const {
    GPUSOAK_CUDA(cudaMemcpyAsync(to, from.data(), from.size() * sizeof(T), cudaMemcpyHostToDevice, stream.get()));
  }

  template <class T>
  std::vector<T> download(const void* from, size_t count) const {
    std::vector<T> values(count);
    GPUSOAK_CUDA(cudaMemcpyAsync(values.data(), from, count * sizeof(T), cudaMemcpyDeviceToHost, stream.get()));
    GPUSOAK_CUDA(cudaStreamSynchronize(stream.get()));
    return values;
  }
};

uint64_t aligned(uint64_t bytes) { return (bytes + kPieceAlignment - 1) / kPieceAlignment * kPieceAlignment; }

class CudaCapsule final : public LoadedCapsule {
 public:
  CudaCapsule(const Stage& stage, Reservations& reservations, const Recording& recording)
      : stage_(stage),
        recording_(recording),
        addresses_(recording.capsule.buffers, reservations, stage.device),
        kernel_(recording, stage.card) {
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
    const double wanted_seconds = std::chrono::duration<double>(budget.time).count();
    const uint32_t most_trials = std::min(budget.trials, kMostTrialsPerBatch);
    double seconds = 0;
    uint32_t done = 0;
    for (uint32_t next = 1; next > 0;) {
      seconds += run_trials(conditions, done, next, salt);
      done += next;
      const double fit = std::floor(std::max(0.0, wanted_seconds - seconds) * done / seconds);
      next = static_cast<uint32_t>(std::min<double>(fit, std::min(kMostQueuedTrials, most_trials - done)));
    }
    return playback(done, seconds);
  }

  std::vector<Bytes> sample(const Conditions& conditions) override {
    begin(conditions, 0);
    enqueue_launch(conditions, 0);
    std::vector<Bytes> contents;
    for (const Buffer& buffer : recording_.capsule.buffers)
      contents.push_back(stage_.download<uint8_t>(kernel_.address_of(buffer), buffer.before.bytes));
    return contents;
  }

 private:
  cudaStream_t stream() const { return stage_.stream.get(); }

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
      stage_.upload(next, content);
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
    stage_.upload(pieces_.get(), pieces);
  }

  Restoration restoration(const Conditions& conditions, std::optional<uint32_t> trial) const {
    return {pieces_.get(),        piece_count_,     conditions.poison_unwritten, trial.has_value(),   trial.value_or(0),
            stage_.digests.get(), stage_.log.get(), stage_.differences.get(),    stage_.buffers.get()};
  }

  void begin(const Conditions& conditions, uint64_t salt) {
    shared_bytes_ = kernel_.shared_bytes_for(conditions.blocks_per_sm);
    if (delays_) delays_->choose(conditions.delayed, stream());
    std::vector<Scoreboard> planting(1);
    planting.front().salt = salt;
    stage_.upload(stage_.planting.get(), planting);
    stage_.upload(stage_.buffers.get(), std::vector<BufferScore>(recording_.before.size()));
    GPUSOAK_CUDA(cudaMemsetAsync(stage_.log.get(), 0, sizeof(DifferenceLog), stream()));
    GPUSOAK_CUDA(cudaMemsetAsync(stage_.digests.get(), 0, kMostTrialsPerBatch * sizeof(uint64_t), stream()));
    enqueue_restoration(restoration(conditions, std::nullopt), stream());
  }

  void enqueue_launch(const Conditions& conditions, uint64_t seed) const {
    enqueue_shared_fill(conditions.poison_shared ? kPoison : 0, stage_.card, stream());
    if (conditions.stress == Stress::none && !conditions.other_sms) return kernel_.enqueue(shared_bytes_, stream());
    cudaStream_t side = stage_.side_stream.get();
    GPUSOAK_CUDA(cudaEventRecord(stage_.forked.get(), stream()));
    GPUSOAK_CUDA(cudaStreamWaitEvent(side, stage_.forked.get()));
    if (conditions.other_sms) enqueue_sm_occupation(seed, stage_.card, side, stream());
    if (conditions.stress != Stress::none) enqueue_stress(conditions.stress, stage_.scratch.get(), stage_.card, side);
    GPUSOAK_CUDA(cudaEventRecord(stage_.joined.get(), side));
    kernel_.enqueue(shared_bytes_, stream());
    GPUSOAK_CUDA(cudaStreamWaitEvent(stream(), stage_.joined.get()));
  }

  void enqueue_planting(const Fault& fault, uint32_t trial, uint64_t seed) const {
    if (outputs_.empty()) return;
    const Frame frame{.progress = &stage_.planting->progress, .trial_offset = trial, .slots = 1};
    enqueue_fault(fault, frame, outputs_[seed % outputs_.size()], stage_.planting.get(), stream());
  }

  /// Returns the seconds that the GPU took.
  double run_trials(const Conditions& conditions, uint32_t first, uint32_t count, uint64_t salt) const {
    GPUSOAK_CUDA(cudaEventRecord(stage_.started.get(), stream()));
    for (uint32_t trial = first; trial < first + count; ++trial) {
      enqueue_launch(conditions, mix(salt + trial));
      if (conditions.fault) enqueue_planting(*conditions.fault, trial, mix(salt + trial));
      enqueue_restoration(restoration(conditions, trial), stream());
    }
    GPUSOAK_CUDA(cudaEventRecord(stage_.finished.get(), stream()));
    GPUSOAK_CUDA(cudaEventSynchronize(stage_.finished.get()));
    float milliseconds = 0;
    GPUSOAK_CUDA(cudaEventElapsedTime(&milliseconds, stage_.started.get(), stage_.finished.get()));
    return std::max(milliseconds / 1e3, 1e-6);
  }

  Playback playback(uint32_t trials, double seconds) const {
    Playback result{.digests = stage_.download<uint64_t>(stage_.digests.get(), trials),
                    .planted = stage_.download<uint32_t>(&stage_.planting->planted, 1).front(),
                    .device_seconds = seconds};
    if (result.failures() == 0) return result;
    const uint32_t logged = stage_.download<DifferenceLog>(stage_.log.get(), 1).front().count;
    result.differences = stage_.download<Difference>(stage_.differences.get(), std::min(logged, kMostDifferences));
    result.buffers = stage_.download<BufferScore>(stage_.buffers.get(), recording_.before.size());
    return result;
  }

  const Stage& stage_;
  const Recording& recording_;
  RecordedAddresses addresses_;
  RecordedKernel kernel_;
  DeviceArray<uint8_t> copies_;
  DeviceArray<Piece> pieces_;
  uint32_t piece_count_ = 0;
  std::vector<std::span<Word>> outputs_;  ///< where faults are planted
  std::optional<Delays> delays_;
  uint32_t shared_bytes_ = 0;
};

Stage open_stage(const std::string& uuid, const MemoryRequest& memory) {
  const int device = cuda_ordinal(uuid);
  GPUSOAK_CUDA(cudaSetDevice(device));
  GPUSOAK_CUDA(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
  cudaDeviceProp properties{};
  GPUSOAK_CUDA(cudaGetDeviceProperties(&properties, device));
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  GPUSOAK_CUDA(cudaMemGetInfo(&free_bytes, &total_bytes));
  const uint64_t testable = testable_bytes(free_bytes, properties.integrated != 0);
  const Card card{.architecture = properties.major * 10 + properties.minor,
                  .sm_count = static_cast<uint32_t>(properties.multiProcessorCount),
                  .shared_capacity = static_cast<uint32_t>(properties.sharedMemPerBlockOptin),
                  .workspace_bytes = std::min(memory.resolve(testable), testable)};
  load_capsule_steps(card);
  load_injection(card);
  load_stress(card);
  return {device, card};
}

class CudaPlayer final : public Player {
 public:
  CudaPlayer(const std::string& uuid, const MemoryRequest& memory, const std::optional<std::string>& sanitizer)
      : patcher_(sanitizer), stage_(open_stage(uuid, memory)) {}

  const Card& card() const override { return stage_.card; }
  std::string missing_for_delays() const override { return patcher_ ? patcher_->problem() : "none were asked for"; }
  void reserve(std::span<const Buffer> buffers) override { reservations_.add(buffers); }

  std::unique_ptr<LoadedCapsule> load(const Recording& recording, const Patches& patches) override {
    auto capsule = std::make_unique<CudaCapsule>(stage_, reservations_, recording);
    if (patches.any() && !patcher_) throw DeviceError(missing_for_delays());
    if (patches.any() && patcher_) capsule->patch(*patcher_, patches);
    return capsule;
  }

 private:
  std::optional<Patcher> patcher_;
  Stage stage_;
  Reservations reservations_;
};

}  // namespace

std::unique_ptr<Player> open_cuda_player(const std::string& uuid, const MemoryRequest& memory,
                                         const std::optional<std::string>& sanitizer) {
  return std::make_unique<CudaPlayer>(uuid, memory, sanitizer);
}

}  // namespace gpusoak
