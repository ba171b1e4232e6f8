// Asynchronous copies from global to shared memory, which feed every modern GEMM: cp.async in its three sizes, and
// from Hopper on, the bulk copy engine. Other threads than those that asked for the data write it out, reversed.
#include "kernels/core/tile.cuh"
#include "kernels/movement/own_shared.cuh"

namespace gpusoak::checks::async_copy {
namespace {

constexpr uint32_t kWords = 2048;
constexpr uint32_t kBytes = kWords * sizeof(Word);
constexpr uint32_t kBulk = kBytes;

__global__ void write_source(Frame frame) {
  const Input input(frame.seed(), frame.tile_of(blockIdx.x));
  for (const uint32_t i : Share(threadIdx.x, kWords)) frame.workspace[size_t{blockIdx.x} * kWords + i] = input.word(i);
}

template <uint32_t kPiece>
__device__ void copy_pieces([[maybe_unused]] const Tile& tile, [[maybe_unused]] uint32_t to,
                            [[maybe_unused]] const Word* from) {
#if __CUDA_ARCH__ >= 800
  for (const uint32_t i : tile.share(kBytes / kPiece)) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to + i * kPiece), "l"(from + i * kPiece / 4),
                 "n"(kPiece)
                 : "memory");
  }
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

/// Earlier cards copy in the largest pieces that they have.
__device__ void copy_in_bulk([[maybe_unused]] const Tile& tile, uint32_t to, const Word* from) {
#if __CUDA_ARCH__ >= 900
  const uint32_t barrier = to + kBytes;
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier) : "memory");
    asm volatile("fence.proxy.async;" ::: "memory");
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "n"(kBytes) : "memory");
    asm volatile("cp.async.bulk." GPUSOAK_OWN_SHARED
                 ".global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
                 "l"(from), "n"(kBytes), "r"(barrier)
                 : "memory");
  }
  for (uint32_t arrived = 0; arrived == 0;) {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                 : "=r"(arrived)
                 : "r"(barrier)
                 : "memory");
  }
#else
  copy_pieces<16>(tile, to, from);
#endif
}

template <uint32_t kPiece>
__global__ void __launch_bounds__(1024) async_copy(Frame frame) {
  const Tile tile(frame);
  const Word* const staged = shared_array<Word>();
  const auto to = shared_address(staged);
  const Word* const from = frame.workspace + size_t{tile.slot()} * kWords;
  if constexpr (kPiece == kBulk) {
    copy_in_bulk(tile, to, from);
  } else {
    copy_pieces<kPiece>(tile, to, from);
  }
  __syncthreads();
  for (const uint32_t i : tile.share(kWords)) tile.out()[i] = staged[kWords - 1 - i];
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Input input(problem.seed, tile);
  for (uint32_t i = 0; i < kWords; ++i) out[i] = input.word(kWords - 1 - i);
}

Shape shape(const Problem& /*problem*/) {
  return {.tile_words = kWords, .tiles = 13, .shared_bytes = kBytes + 8, .workspace_bytes_per_slot = kBytes};
}

Tiled tiled(Entry entry) { return {.entry = entry, .prepare = write_source}; }

const Registration registration({
    .name = "async_copy",
    .summary = "asynchronous copies from global to shared memory",
    .forms = {{.name = "16_bytes", .code = tiled(async_copy<16>)},
              {.name = "8_bytes", .code = tiled(async_copy<8>)},
              {.name = "4_bytes", .code = tiled(async_copy<4>)},
              {.name = "bulk", .code = tiled(async_copy<kBulk>)}},
    .shape = shape,
    .reference = reference,
    .needs = {.least_architecture = 80},
});

}  // namespace
}  // namespace gpusoak::checks::async_copy
