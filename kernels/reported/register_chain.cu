// Each thread keeps 64 floats in registers for ten iterations, and takes one value per iteration from its neighbour
// through shared memory. Four launches work in place on independent chunks. A kernel like this was reported to fail
// only with more than one resident block per SM; the missing barrier is a reconstruction with that symptom. With one
// block, every warp reads its neighbour's value long before the neighbour can write the next. With more, the other
// blocks' warps can keep one from its read for that long.
#include "kernels/core/tile.cuh"

namespace gpusoak::checks::register_chain {
namespace {

constexpr uint32_t kValues = 64;
constexpr uint32_t kIterations = 10;

/// A rotation of neighbouring values, so that an error neither fades nor overflows.
GPUSOAK_SHARED inline void iterate(float (&values)[kValues], float neighbour) {
  float carry = neighbour;
  for (float& value : values) {
    const float old = value;
    value = fmaf(0.8F, old, 0.6F * carry);
    carry = old;
  }
}

__global__ void write_inputs(Frame frame) {
  const Input input(frame.seed(), frame.tile_of(blockIdx.x));
  for (const uint32_t i : Share(threadIdx.x, frame.tile_words)) put(frame.slot_words(blockIdx.x), i, input.real(i));
}

template <bool kMissingBarrier>
__global__ void __launch_bounds__(512) register_chain(Frame frame) {
  const Tile tile(frame);
  const uint32_t thread = tile.thread();
  auto* const exchange = shared_array<float>();
  float* const chunk = reinterpret_cast<float*>(tile.out()) + thread;

  float values[kValues];
#pragma unroll
  for (uint32_t i = 0; i < kValues; ++i) values[i] = chunk[size_t{i} * blockDim.x];
#pragma unroll 1
  for (uint32_t iteration = 0; iteration < kIterations; ++iteration) {
    exchange[thread] = values[kValues - 1];
    __syncthreads();
    const float neighbour = exchange[(thread + 1) % blockDim.x];
    if constexpr (!kMissingBarrier) __syncthreads();
    iterate(values, neighbour);
  }
#pragma unroll
  for (uint32_t i = 0; i < kValues; ++i) chunk[size_t{i} * blockDim.x] = values[i];
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  struct Thread {
    float values[kValues];
  };
  const uint32_t count = problem.extent;
  const Input input(problem.seed, tile);
  std::vector<Thread> threads(count);
  std::vector<float> exchange(count);
  for (uint32_t i = 0; i < out.size(); ++i) threads[i % count].values[i / count] = input.real(i);
  for (uint32_t iteration = 0; iteration < kIterations; ++iteration) {
    for (uint32_t t = 0; t < count; ++t) exchange[t] = threads[t].values[kValues - 1];
    for (uint32_t t = 0; t < count; ++t) iterate(threads[t].values, exchange[(t + 1) % count]);
  }
  for (uint32_t i = 0; i < out.size(); ++i) put(out.data(), i, threads[i % count].values[i / count]);
}

Shape shape(const Problem& problem) {
  return {.tile_words = kValues * problem.extent,
          .tiles = 7,
          .shared_bytes = problem.extent * 4,
          .results_per_slot = 1.0 * kValues * kIterations * problem.extent};
}

Tiled tiled(Entry entry) { return {.entry = entry, .blocks = {.most = 512}, .prepare = write_inputs, .launches = 4}; }

const Registration registration({
    .name = "register_chain",
    .summary = "64 floats per thread in registers, exchanged through shared memory",
    .forms = {{.code = tiled(register_chain<false>)},
              {.name = "missing_barrier",
               .code = tiled(register_chain<true>),
               .role = Reproducer{"no barrier between reading a neighbour's value and the next write"}}},
    .shape = shape,
    .reference = reference,
    .extent = Extent::block_size,
});

}  // namespace
}  // namespace gpusoak::checks::register_chain
