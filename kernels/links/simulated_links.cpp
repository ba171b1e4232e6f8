// Simulated links. Short windows go through the same planting and comparison as real ones, and the bandwidth is made
// up.
#include <algorithm>
#include <array>
#include <thread>

#include "kernels/core/errors.h"
#include "kernels/links/links.h"

namespace gpusoak {
namespace {

constexpr uint32_t kTrials = 64;
constexpr uint32_t kWindow = 32;
/// Simulated time runs this much faster, so that a node's pairs take no longer than its other checks.
constexpr int kHaste = 30;

class SimulatedLinks final : public Links {
 public:
  explicit SimulatedLinks(std::vector<SimulatedGpu> gpus) : gpus_(std::move(gpus)) {}

  bool connect(const Pair& pair) override {
    if (!gpus_.at(pair.from).peer_access || !gpus_.at(pair.to).peer_access) return false;
    for (const uint32_t end : {pair.from, pair.to}) {
      if (!gpus_[end].peer_error.empty()) throw DeviceError(gpus_[end].peer_error);
    }
    return true;
  }

  std::vector<CrossingOutcome> run(std::span<const Crossing> crossings, std::chrono::microseconds time,
                                   bool /*hot*/) override {
    std::vector<CrossingOutcome> outcomes;
    for (const Crossing& crossing : crossings) {
      const double speed = std::min(gpus_[crossing.pair.from].speed, gpus_[crossing.pair.to].speed);
      CrossingOutcome& outcome = outcomes.emplace_back(CrossingOutcome{
          .bytes_per_second = crossing.is_timed ? gpus_[crossing.pair.from].usual.peer_bytes * speed : 0});
      while (outcome.trials < kTrials) run_trial(crossing, outcome);
    }
    // A large node has thousands of pairs.
    std::this_thread::sleep_for(time / kHaste / (crossings.size() == 1 && gpus_.size() > kMostPeers ? kHaste : 1));
    return outcomes;
  }

 private:
  static void run_trial(const Crossing& crossing, CrossingOutcome& outcome) {
    const Input data = crossing.data();
    const uint32_t start = outcome.trials * kWindow;
    std::array<Word, kWindow> received{};
    for (uint32_t i = 0; i < kWindow; ++i) received[i] = data.word(start + i);
    if (crossing.fault) inject(*crossing.fault, crossing.seed, received, outcome);

    bool failed = false;
    for (uint32_t i = 0; i < kWindow; ++i) {
      if (received[i] == data.word(start + i)) continue;
      failed = true;
      outcome.wrong_word = {start + i, received[i]};
    }
    ++outcome.trials;
    outcome.failures += failed ? 1 : 0;
  }

  static void inject(const Fault& fault, uint64_t salt, std::span<Word> words, CrossingOutcome& outcome) {
    const Progress progress{0, outcome.trials};
    if (fault.kind == FaultKind::hang && outcome.planted > 0) return;
    if (!plant(fault, {.progress = &progress, .slots = 1}, salt, words.data(), words.size())) return;
    ++outcome.planted;
    if (fault.kind == FaultKind::hang) std::this_thread::sleep_for(std::chrono::milliseconds(fault.hang_ms));
    if (fault.kind == FaultKind::crash) throw DeviceError("a simulated device trap", DeviceError::Cause::kernel);
  }

  std::vector<SimulatedGpu> gpus_;
};

}  // namespace

std::unique_ptr<Links> open_simulated_links(std::vector<SimulatedGpu> gpus) {
  for (const SimulatedGpu& gpu : gpus) gpu.start();
  return std::make_unique<SimulatedLinks>(std::move(gpus));
}

}  // namespace gpusoak
