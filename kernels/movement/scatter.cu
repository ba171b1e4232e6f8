// Address generation and partial writes. Elements of 1 to 8 bytes are scattered into shared memory, gathered from it
// and scattered into global memory, each time by another permutation, so that nothing coalesces.
#include "kernels/core/tile.cuh"

namespace gpusoak::checks::scatter {
namespace {

constexpr uint32_t kBytes = 8192;

/// A bijection on the indices below `count`, a power of two.
GPUSOAK_SHARED inline uint32_t permute(uint32_t index, Word key, uint32_t count) {
  index = (index * (key | 1) + (key >> 16)) % count;
  index ^= index >> 5;
  return index * (key >> 8 | 1) % count;
}

template <class T>
struct Moves {
  static constexpr uint32_t kCount = kBytes / sizeof(T);

  GPUSOAK_SHARED void stage(T* staged, uint32_t i) const {
    staged[permute(i, input.word(kCount), kCount)] = static_cast<T>(uint64_t{input.word(i)} * 0x100000001U + i);
  }
  GPUSOAK_SHARED void deliver(const T* staged, T* out, uint32_t i) const {
    out[permute(i, input.word(kCount + 1), kCount)] = staged[permute(i, input.word(kCount + 2), kCount)];
  }

  Input input;
};

template <class T>
__device__ void scatter_elements(const Tile& tile, const Moves<T>& moves) {
  for (const uint32_t i : tile.share(moves.kCount)) moves.stage(shared_array<T>(), i);
  __syncthreads();
  for (const uint32_t i : tile.share(moves.kCount))
    moves.deliver(shared_array<T>(), reinterpret_cast<T*>(tile.out()), i);
}

__global__ void __launch_bounds__(1024) scatter(Frame frame) {
  const Tile tile(frame);
  const Input input(frame.seed(), tile.number());
  if (frame.variant == 0) scatter_elements<uint32_t>(tile, {input});
  if (frame.variant == 1) scatter_elements<uint8_t>(tile, {input});
  if (frame.variant == 2) scatter_elements<uint16_t>(tile, {input});
  if (frame.variant == 3) scatter_elements<uint64_t>(tile, {input});
}

template <class T>
void scatter_on_host(const Moves<T>& moves, std::span<Word> out) {
  std::vector<T> staged(moves.kCount);
  std::vector<T> delivered(moves.kCount);
  for (uint32_t i = 0; i < moves.kCount; ++i) moves.stage(staged.data(), i);
  for (uint32_t i = 0; i < moves.kCount; ++i) moves.deliver(staged.data(), delivered.data(), i);
  memcpy(out.data(), delivered.data(), kBytes);
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Input input(problem.seed, tile);
  if (problem.variant == 0) scatter_on_host<uint32_t>({input}, out);
  if (problem.variant == 1) scatter_on_host<uint8_t>({input}, out);
  if (problem.variant == 2) scatter_on_host<uint16_t>({input}, out);
  if (problem.variant == 3) scatter_on_host<uint64_t>({input}, out);
}

const Registration registration({
    .name = "scatter",
    .summary = "permuted 1- to 8-byte stores and loads in shared and global memory",
    .forms = {{.code = Tiled{.entry = scatter}}},
    .variants = {{"4_bytes"}, {"1_byte"}, {"2_bytes"}, {"8_bytes"}},
    .shape = [](const Problem&) { return Shape{.tile_words = kBytes / 4, .tiles = 13, .shared_bytes = kBytes}; },
    .reference = reference,
});

}  // namespace
}  // namespace gpusoak::checks::scatter
