// Every word of shared memory that a block can have, which is all of an SM's but the driver's kilobyte.
#include "kernels/movement/march.cuh"

namespace gpusoak::checks::shared_memory {
namespace {

__global__ void __launch_bounds__(1024) shared_memory(Frame frame) {
  const Tile tile(frame);
  auto* const cells = shared_array<Word>();
  march(
      frame, tile, frame.extent / sizeof(Word), [&](uint32_t cell, Word value) { cells[cell] = value; },
      [&](uint32_t cell) { return cells[cell]; });
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  march_reference(problem.seed, tile, problem.extent / sizeof(Word), out);
}

Shape shape(const Problem& problem) {
  return {.tile_words = kMarchLanes,
          .tiles = 5,
          .shared_bytes = problem.extent,
          .results_per_slot = march_results(problem.extent / sizeof(Word))};
}

const Registration registration({
    .name = "shared_memory",
    .summary = "patterns and their inverses over all of shared memory",
    .forms = {{.code = Tiled{.entry = shared_memory}}},
    .shape = shape,
    .reference = reference,
    .extent = Extent::shared_capacity,
});

}  // namespace
}  // namespace gpusoak::checks::shared_memory
