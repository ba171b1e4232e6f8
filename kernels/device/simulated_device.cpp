// A simulated GPU: it computes tiles with the host reference, then goes through the same steps as a real one. It
// sleeps through most of each batch, so that many fit on a small machine.
#include <algorithm>
#include <map>
#include <mutex>
#include <thread>

#include "kernels/core/majority.h"
#include "kernels/device/device.h"

namespace gpusoak {
namespace {

using Tiles = std::shared_ptr<const std::vector<Word>>;

constexpr uint32_t kSms = 24;
constexpr uint64_t kMemoryBytes = 16384 * kMiB;

/// 0 for a kernel that has no heavy variant.
double made_up_speed(const Job& job, const SimulatedSpeeds& usual) {
  const Kernel& kernel = *job.kernel;
  bool is_heavy = false;
  for (Problem problem{.extent = job.problem.extent}; problem.variant < kernel.variants.size(); ++problem.variant)
    is_heavy |= kernel.shape(problem).work_per_slot > 0;
  if (!is_heavy || job.form->is_reproducer()) return 0;
  if (kernel.load.unit == WorkUnit::bytes) return kernel.name == "pcie" ? usual.host_bytes : usual.memory_bytes;
  return kernel.load.heat == Heat::power_limit ? usual.tensor_operations : usual.fp32_operations;
}

class SimulatedBatch final : public Batch {
 public:
  /// `tiles` are those of a cached job. Any other computes its one tile as it goes.
  SimulatedBatch(const Job& job, Tiles tiles, const SimulatedGpu& gpu)
      : speed_(gpu.speed * made_up_speed(job, gpu.usual)),
        job_(job),
        tiles_(std::move(tiles)),
        frame_(job.frame()),
        output_{std::vector<Word>(size_t{frame_.slots} * frame_.tile_words), std::vector<uint32_t>(frame_.slots)} {
    frame_.output = output_.words.data();
    frame_.stamps = output_.stamps.data();
    frame_.progress = &progress_;
  }

  void expect(std::span<const Word> golden) override { golden_.assign(golden.begin(), golden.end()); }

  Outcome run(const Budget& budget, uint64_t salt) override {
    const auto start = Clock::now();
    Outcome outcome{.first_seed = progress_.first_seed};
    progress_.trials_done = 0;
    do {
      launch();
      if (job_.fault) inject(*job_.fault, salt, outcome);
      if (job_.compares_sms()) find_majority();
      compare(outcome);
      ++progress_.trials_done;
    } while (outcome.trials < budget.trials && Clock::now() - start < budget.time * kSimulatedDuty);
    if (outcome.trials < budget.trials) std::this_thread::sleep_until(start + budget.time);
    if (job_.compares_sms()) outcome.last_majority = golden_;
    progress_.first_seed = frame_.seed();
    outcome.device_seconds = std::chrono::duration<double>(Clock::now() - start).count();
    outcome.stated_speed = speed_;
    return outcome;
  }

  Sample sample() override {
    progress_.trials_done = 0;
    launch();
    return output_;
  }

 private:
  std::span<const Word> tile_in(const std::vector<Word>& tiles, uint32_t slot) const {
    const size_t tile = job_.data == Data::cached ? frame_.tile_of(slot) : 0;
    return std::span(tiles).subspan(tile * frame_.tile_words, frame_.tile_words);
  }

  void compute_fresh_tile() {
    std::vector<Word> tile(frame_.tile_words);
    compute_tile(*job_.kernel, frame_.problem(), frame_.tile_of(0), tile);
    tiles_ = std::make_shared<const std::vector<Word>>(std::move(tile));
  }

  void find_majority() {
    golden_.resize(frame_.tile_words);
    for (uint32_t offset = 0; offset < frame_.tile_words; ++offset) golden_[offset] = majority_word(frame_, offset);
  }

  void launch() {
    if (job_.data == Data::fresh || !tiles_) compute_fresh_tile();
    for (uint32_t slot = 0; slot < frame_.slots; ++slot) {
      std::ranges::copy(tile_in(*tiles_, slot), frame_.slot_words(slot));
      output_.stamps[slot] = job_.form->is_routine() ? kNoSm : (slot + frame_.rotation + frame_.trial()) % kSms;
    }
  }

  void inject(const Fault& fault, uint64_t salt, Outcome& outcome) {
    if (fault.kind == FaultKind::hang && outcome.planted > 0) return;
    if (!plant(fault, frame_, salt, nullptr, 0)) return;
    ++outcome.planted;
    if (fault.kind == FaultKind::hang) std::this_thread::sleep_for(std::chrono::milliseconds(fault.hang_ms));
    if (fault.kind == FaultKind::crash) throw DeviceError("a simulated device trap", DeviceError::Cause::kernel);
  }

  void compare(Outcome& outcome) const {
    bool failed = false;
    for (uint32_t slot = 0; slot < frame_.slots; ++slot) {
      const std::span<const Word> actual(frame_.slot_words(slot), frame_.tile_words);
      const uint32_t sm = output_.stamps[slot];
      if (job_.only_tile != kEveryTile && job_.only_tile != frame_.tile_of(slot)) continue;
      if (sm != kNoSm) ++outcome.spread.sm_tiles[sm];
      const std::span<const Word> expected = tile_in(golden_, slot);
      if (std::ranges::equal(actual, expected)) continue;
      failed = true;
      if (sm != kNoSm) ++outcome.spread.sm_wrong_tiles[sm];
      ++outcome.spread.wrong_by_tile[frame_.tile_of(slot) % Spread::kTileClasses];
      if (outcome.first_wrong && outcome.first_wrong->slot != slot) ++outcome.spread.wrong_elsewhere;
      if (!outcome.first_wrong) {
        outcome.first_wrong = {frame_.trial(),
                               slot,
                               frame_.tile_of(slot),
                               sm,
                               {actual.begin(), actual.end()},
                               {expected.begin(), expected.end()}};
      }
    }
    ++outcome.trials;
    outcome.failures += failed ? 1 : 0;
  }

  double speed_;
  Job job_;
  Tiles tiles_;
  Frame frame_;
  Sample output_;
  std::vector<Word> golden_;
  Progress progress_{job_.problem.seed, 0};
};

class SimulatedDevice final : public Device {
 public:
  SimulatedDevice(const MemoryRequest& memory, const SimulatedGpu& gpu)
      : gpu_(gpu),
        card_{.simulated = true,
              .architecture = gpu.architecture,
              .sm_count = kSms,
              .shared_capacity = 48 * 1024,
              .shared_unit = 128,
              .workspace_bytes = std::min(memory.resolve(kMemoryBytes), kMemoryBytes),
              .workspace_asked = memory.resolve(kMemoryBytes)} {}

  const Card& card() const override { return card_; }
  uint32_t max_blocks_per_sm(const Job& /*job*/) const override { return 2; }

  std::unique_ptr<Batch> prepare(const Job& job) override {
    if (job.data != Data::cached) return std::make_unique<SimulatedBatch>(job, nullptr, gpu_);
    // Computed here and never read from the golden cache, so that a wrong golden shows as it would on a real GPU.
    const std::scoped_lock lock(mutex_);
    auto& [problem, tiles] = latest_[job.kernel];
    if (!tiles || problem != job.problem) {
      problem = job.problem;
      tiles = std::make_shared<const std::vector<Word>>(compute_golden(*job.kernel, problem));
    }
    return std::make_unique<SimulatedBatch>(job, tiles, gpu_);
  }

 private:
  SimulatedGpu gpu_;
  Card card_;
  std::mutex mutex_;
  std::map<const Kernel*, std::pair<Problem, Tiles>> latest_;
};

}  // namespace

std::unique_ptr<Device> open_simulated_device(const MemoryRequest& memory, const SimulatedGpu& gpu) {
  gpu.start();
  return std::make_unique<SimulatedDevice>(memory, gpu);
}

}  // namespace gpusoak
