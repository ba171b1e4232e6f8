// Copies between host and device. A round trip sends data that the device made to the host and back, and compares it
// with the host's own. The host's buffer is poisoned first, so a copy that doesn't happen shows. The one-way variant
// sends data that the host made: if it passes while round trips fail, the fault is on the way to the host.
#include "kernels/core/cuda.h"
#include "kernels/core/routine.h"
#include "kernels/core/tile.cuh"

namespace gpusoak::checks::pcie {
namespace {

enum Variant : uint32_t { kSmallRoundTrip, kToDevice, kRoundTrip };
constexpr uint32_t kTileWords = 4096;

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Input input(problem.seed, tile);
  for (uint32_t i = 0; i < kTileWords; ++i) out[i] = input.word(i);
}

__global__ void write_source(Frame frame) {
  const Input input(frame.seed(), blockIdx.x);
  for (const uint32_t i : Share(threadIdx.x, kTileWords)) {
    frame.workspace[size_t{blockIdx.x} * kTileWords + i] = input.word(i);
  }
}

class PcieRoutine final : public Routine {
 public:
  void set_up(const Trial& trial) override {
    const Frame& frame = trial.frame;
    if (frame.variant != kToDevice) return enqueue(write_source, {frame.slots, 256}, trial.stream, frame);
    for (uint32_t tile = 0; tile < frame.slots; ++tile) {
      reference(trial.problem, tile, {trial.pinned + size_t{tile} * kTileWords, kTileWords});
    }
  }

  void run(const Trial& trial) override {
    const Frame& frame = trial.frame;
    const auto copy = [&](Word* to, const Word* from) {
      GPUSOAK_CUDA(cudaMemcpyAsync(to, from, sizeof(Word) * kTileWords * frame.slots, cudaMemcpyDefault, trial.stream));
    };
    if (frame.variant != kToDevice) {
      copy(trial.pinned, frame.output);  // which holds poison
      copy(trial.pinned, frame.workspace);
    }
    copy(frame.output, trial.pinned);
  }
};

Shape shape(const Problem& problem) {
  constexpr uint32_t kTileBytes = kTileWords * sizeof(Word);
  constexpr uint32_t kTiles[] = {4, 256, kPinnedBytes / kTileBytes};
  const uint32_t tiles = kTiles[problem.variant];
  return {.tile_words = kTileWords,
          .tiles = tiles,
          .slots = tiles,
          .workspace_bytes = uint64_t{tiles} * kTileBytes,
          .work_per_slot = problem.variant == kRoundTrip ? 3.0 * kTileBytes : 0};
}

const Registration registration({
    .name = "pcie",
    .summary = "verified copies between host and device, both ways",
    .forms = {{.code = ByRoutine{.make = [](const Trial&) { return std::make_unique<PcieRoutine>(); }}}},
    .variants = {{"small_round_trip"}, {"to_device"}, {"round_trip"}},
    .shape = shape,
    .reference = reference,
    .load = {.unit = WorkUnit::bytes},
});

}  // namespace
}  // namespace gpusoak::checks::pcie
