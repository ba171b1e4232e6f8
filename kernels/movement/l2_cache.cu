// The L2 cache and the crossbar to it. Each block marches over a region of its own with loads and stores that bypass
// L1. Depending on the grid and the variant, the resident blocks' regions fit in L2, fill it, or force evictions.
#include "kernels/movement/march.cuh"

namespace gpusoak::checks::l2_cache {
namespace {

GPUSOAK_SHARED inline uint32_t region_words(const Problem& problem) {
  constexpr uint32_t kKibibytes[] = {48, 16, 192};
  return kKibibytes[problem.variant] * 256;
}

__global__ void __launch_bounds__(1024) l2_cache(Frame frame) {
  const Tile tile(frame);
  const uint32_t words = region_words(frame.problem());
  Word* const region = frame.workspace + size_t{tile.slot()} * words;
  march(
      frame, tile, words, [&](uint32_t cell, Word value) { __stcg(region + cell, value); },
      [&](uint32_t cell) { return __ldcg(region + cell); });
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  march_reference(problem.seed, tile, region_words(problem), out);
}

Shape shape(const Problem& problem) {
  return {.tile_words = kMarchLanes,
          .tiles = 7,
          .workspace_bytes_per_slot = region_words(problem) * sizeof(Word),
          .results_per_slot = march_results(region_words(problem))};
}

const Registration registration({
    .name = "l2_cache",
    .summary = "patterns and their inverses through L2, bypassing L1",
    .forms = {{.code = Tiled{.entry = l2_cache, .blocks = {.least = 32}}}},
    .variants = {{"48KiB"}, {"16KiB"}, {"192KiB"}},
    .shape = shape,
    .reference = reference,
});

}  // namespace
}  // namespace gpusoak::checks::l2_cache
