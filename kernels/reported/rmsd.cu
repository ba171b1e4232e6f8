// The root-mean-square deviation of many conformations from one, which each block loads into shared memory. A kernel
// like this was reported to be right nine times in ten. Its barrier inside the bounds test got the blame; its load,
// which only block 0 does in full, went unnoticed, because earlier launches leave the right data in shared memory.
#include "kernels/core/tile.cuh"

namespace gpusoak::checks::rmsd {
namespace {

enum class Bug { none, divergent_barrier, stale_shared };

constexpr uint32_t kAtoms = 10;
constexpr uint32_t kCoordinates = 3 * kAtoms;
constexpr uint32_t kTargetStream = 0xffffffff;

/// Fewer than the threads, so that the bounds test matters.
GPUSOAK_SHARED constexpr uint32_t conformations(uint32_t block) { return block - (block + 6) / 8; }

GPUSOAK_SHARED inline float deviation(const Input& input, uint32_t conformation, const float* target) {
  float sum = 0;
  for (uint32_t i = 0; i < kCoordinates; ++i) {
    const float difference = input.real(conformation * kCoordinates + i) - target[i];
    sum = fmaf(difference, difference, sum);
  }
  return sqrtf(sum / kAtoms);
}

template <Bug kBug>
__global__ void __launch_bounds__(1024) rmsd(Frame frame) {
  const Tile tile(frame);
  const uint32_t thread = tile.thread();
  const uint32_t count = conformations(blockDim.x);
  auto* const target = shared_array<float>();
  float* const results = target + kCoordinates;

  const Input target_input(frame.seed(), kTargetStream);
  const uint32_t first = kBug == Bug::stale_shared ? blockIdx.x * blockDim.x + thread : thread;
  for (const uint32_t i : Share(first, kCoordinates)) target[i] = target_input.real(i);
  __syncthreads();

  if (thread < count) {
    results[thread] = deviation(Input(frame.seed(), tile.number()), thread, target);
    if constexpr (kBug == Bug::divergent_barrier) __syncthreads();
  }
  if constexpr (kBug != Bug::divergent_barrier) __syncthreads();
  if (thread < count) put(tile.out(), count - 1 - thread, results[count - 1 - thread]);
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Input target_input(problem.seed, kTargetStream);
  float target[kCoordinates];
  for (uint32_t i = 0; i < kCoordinates; ++i) target[i] = target_input.real(i);
  const Input input(problem.seed, tile);
  for (uint32_t i = 0; i < out.size(); ++i) put(out.data(), i, deviation(input, i, target));
}

Shape shape(const Problem& problem) {
  const uint32_t count = conformations(problem.extent);
  return {.tile_words = count,
          .tiles = 31,
          .shared_bytes = (kCoordinates + count) * 4,
          .results_per_slot = 1.0 * count * kCoordinates};
}

const Registration registration({
    .name = "rmsd",
    .summary = "deviation of many conformations from one in shared memory",
    .forms = {{.code = Tiled{.entry = rmsd<Bug::none>}},
              {.name = "divergent_barrier",
               .code = Tiled{.entry = rmsd<Bug::divergent_barrier>},
               .role = Reproducer{"the second barrier sits inside the bounds test"}},
              {.name = "stale_shared",
               .code = Tiled{.entry = rmsd<Bug::stale_shared>},
               .role =
                   Reproducer{"the load into shared memory uses the global index, so only block 0 does all of it"}}},
    .shape = shape,
    .reference = reference,
    .extent = Extent::block_size,
});

}  // namespace
}  // namespace gpusoak::checks::rmsd
