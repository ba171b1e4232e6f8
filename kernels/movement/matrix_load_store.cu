// The matrix loads and stores that carry operands to the tensor cores and results back, plain and transposing. Rows
// come from scattered places, so every bank meets every lane.
#include "kernels/movement/matrix_moves.cuh"

namespace gpusoak::checks::matrix_load_store {
namespace {

constexpr uint32_t kRows = 1024;  ///< of 16 bytes; a warp moves 32 at a time
constexpr uint32_t kWords = 4 * kRows;

GPUSOAK_SHARED inline uint32_t source_row(const Input& input, uint32_t row) {
  return (row * (input.word(kWords) | 1) + input.word(kWords + 1)) % kRows;
}
GPUSOAK_SHARED constexpr bool loads_transposed(uint32_t row) { return row / kWarp % 2 == 1; }
GPUSOAK_SHARED constexpr bool stores_transposed(uint32_t row) { return row / kWarp / 2 % 2 == 1; }

__global__ void __launch_bounds__(kRows) matrix_load_store(Frame frame) {
  const Tile tile(frame);
  const Input input(frame.seed(), tile.number());
  auto* const source = shared_array<Word>();
  Word* const target = source + kWords;
  for (const uint32_t i : tile.share(kWords)) source[i] = input.word(i);
  __syncthreads();
  for (const uint32_t row : Share(threadIdx.x, kRows)) {
    Word matrices[4] = {};
    const Word* const from = source + 4 * source_row(input, row);
    if (loads_transposed(row)) {
      load_matrices<true>(from, matrices);
    } else {
      load_matrices<false>(from, matrices);
    }
    if (stores_transposed(row)) {
      store_matrices<true>(target + 4 * row, matrices);
    } else {
      store_matrices<false>(target + 4 * row, matrices);
    }
  }
  __syncthreads();
  for (const uint32_t i : tile.share(kWords)) tile.out()[i] = target[i];
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Input input(problem.seed, tile);
  const auto element = [&](uint32_t row, uint32_t column) {
    const bool transposed = loads_transposed(row) != stores_transposed(row);
    const uint32_t from_row = transposed ? row / 8 * 8 + column : row;
    const uint32_t from_column = transposed ? row % 8 : column;
    return input.word(4 * source_row(input, from_row) + from_column / 2) >> from_column % 2 * 16 & 0xffff;
  };
  for (uint32_t i = 0; i < kWords; ++i) out[i] = element(i / 4, i % 4 * 2) | element(i / 4, i % 4 * 2 + 1) << 16;
}

const Registration registration({
    .name = "matrix_load_store",
    .summary = "ldmatrix, and from Hopper on stmatrix, plain and transposing",
    .forms = {{.code = Tiled{matrix_load_store, {.least = kWarp, .multiple = kWarp}}}},
    .shape = [](const Problem&) { return Shape{.tile_words = kWords, .tiles = 7, .shared_bytes = 8 * kWords}; },
    .reference = reference,
    .needs = {.least_architecture = 75},
});

}  // namespace
}  // namespace gpusoak::checks::matrix_load_store
