// The register file. A block of 256 threads with 232 live values each holds nearly all 65,536 registers of an SM.
// Every round inverts each value and adds its neighbour, so each cell holds both polarities and any error spreads.
#include "kernels/core/tile.cuh"

namespace gpusoak::checks::register_file {
namespace {

constexpr uint32_t kThreads = 256;
constexpr uint32_t kValues = 232;
constexpr uint32_t kRounds = 16;

GPUSOAK_SHARED inline Word churn(const Input& input, uint32_t lane) {
  Word values[kValues];  // stays in registers only under constant indices: a range-based for moves it to the stack
  Word state = input.word(lane);
  GPUSOAK_UNROLL(kValues)
  for (uint32_t i = 0; i < kValues; ++i) values[i] = state = fold(state, 1);
  GPUSOAK_UNROLL(1)
  for (uint32_t round = 0; round < kRounds; ++round) {
    GPUSOAK_UNROLL(kValues)
    for (uint32_t i = 0; i < kValues; ++i) values[i] = state = ~values[i] + rotate(state, 7);
  }
  GPUSOAK_UNROLL(kValues)
  for (uint32_t i = 0; i < kValues; ++i) state = fold(state, values[i]);
  return state;
}

__global__ void __launch_bounds__(kThreads, 1) register_file(Frame frame) {
  const Tile tile(frame);
  const Input input(frame.seed(), tile.number());
  for (const uint32_t lane : tile.share(kThreads)) tile.out()[lane] = churn(input, lane);
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Input input(problem.seed, tile);
  for (uint32_t lane = 0; lane < kThreads; ++lane) out[lane] = churn(input, lane);
}

const Registration registration({
    .name = "register_file",
    .summary = "232 live registers per thread, nearly an SM's whole file",
    .forms = {{.code = Tiled{.entry = register_file, .blocks = {.most = kThreads}}}},
    .shape =
        [](const Problem&) {
          return Shape{.tile_words = kThreads, .tiles = 7, .results_per_slot = kThreads * kValues * kRounds};
        },
    .reference = reference,
});

}  // namespace
}  // namespace gpusoak::checks::register_file
