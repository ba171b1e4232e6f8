// Waves on a 16 x 16 FP32 lattice, stepped in dynamic shared memory. A kernel like this was reported to be right on
// one GPU and far off on another: it was launched with 1928 bytes and used 2048, which works wherever allocations are
// rounded up that far. One array holds the lattice now and a step ago, in 2048 bytes; two of the forms add a second
// array, of wave speeds.
#include "kernels/core/tile.cuh"

namespace gpusoak::checks::stencil {
namespace {

constexpr uint32_t kSide = 16;
constexpr uint32_t kCells = kSide * kSide;
constexpr uint32_t kSteps = 32;
constexpr uint32_t kLatticeBytes = 2 * kCells * sizeof(float);
constexpr uint32_t kReportedBytes = 1928;

/// Below 1/2, which keeps the scheme stable.
GPUSOAK_SHARED inline float speed(const Input& input, uint32_t cell) {
  return fmaf(input.real(2 * kCells + cell), 0.125F, 0.25F);
}

/// Overwrites a cell's value of a step ago with its next.
GPUSOAK_SHARED inline void step_cell(float* lattice, uint32_t step, uint32_t cell, float cell_speed) {
  const float* const now = lattice + size_t{step % 2} * kCells;
  float* const other = lattice + size_t{1 - step % 2} * kCells;
  const uint32_t row = cell - cell % kSide;
  const float around = (now[row + (cell + 1) % kSide] + now[row + (cell + kSide - 1) % kSide]) +
                       (now[(cell + kSide) % kCells] + now[(cell + kCells - kSide) % kCells]);
  other[cell] = fmaf(cell_speed, fmaf(-4.0F, now[cell], around), fmaf(2.0F, now[cell], -other[cell]));
}

/// The speeds are computed as they are needed if `kSpeedsAt` is 0, and otherwise kept at that byte of shared memory.
template <uint32_t kSpeedsAt>
__global__ void __launch_bounds__(kCells) stencil(Frame frame) {
  const Tile tile(frame);
  const Input input(frame.seed(), tile.number());
  auto* const lattice = shared_array<float>();
  float* const speeds = lattice + kSpeedsAt / sizeof(float);
  for (const uint32_t i : tile.share(2 * kCells)) lattice[i] = input.real(i);
  if constexpr (kSpeedsAt > 0) {
    for (const uint32_t cell : tile.share(kCells)) speeds[cell] = speed(input, cell);
  }
  for (uint32_t step = 0; step < kSteps; ++step) {
    __syncthreads();
    for (const uint32_t cell : tile.share(kCells)) {
      step_cell(lattice, step, cell, kSpeedsAt > 0 ? speeds[cell] : speed(input, cell));
    }
  }
  __syncthreads();
  for (const uint32_t i : tile.share(2 * kCells)) put(tile.out(), i, lattice[i]);
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Input input(problem.seed, tile);
  float lattice[2 * kCells];
  for (uint32_t i = 0; i < 2 * kCells; ++i) lattice[i] = input.real(i);
  for (uint32_t step = 0; step < kSteps; ++step) {
    for (uint32_t cell = 0; cell < kCells; ++cell) step_cell(lattice, step, cell, speed(input, cell));
  }
  for (uint32_t i = 0; i < 2 * kCells; ++i) put(out.data(), i, lattice[i]);
}

Shape shape(const Problem& /*problem*/) {
  return {.tile_words = 2 * kCells,
          .tiles = 13,
          .shared_bytes = kLatticeBytes + kCells * 4,
          .results_per_slot = kCells * kSteps};
}

Tiled tiled(Entry entry) { return {.entry = entry, .blocks = {.most = kCells}}; }

const Registration registration({
    .name = "stencil",
    .summary = "an FP32 lattice stepped in dynamic shared memory",
    .forms = {{.name = "one_array", .code = tiled(stencil<0>)},
              {.name = "two_arrays", .code = tiled(stencil<kLatticeBytes>)},
              {.name = "short_allocation",
               .code = tiled(stencil<0>),
               .role = Reproducer{"launched with 1928 bytes of shared memory; it uses 2048",
                                  Shortfall{.given = kReportedBytes, .used = kLatticeBytes}}},
              {.name = "overlapping_arrays",
               .code = tiled(stencil<kReportedBytes>),
               .role = Reproducer{"the second array starts at byte 1928 of a 2048-byte first one"}},
              {.name = "out_of_bounds",
               .code = tiled(stencil<0>),
               .role = Reproducer{"launched with 1920 bytes of shared memory, which faults and raises an Xid",
                                  Shortfall{.given = 1920, .used = kLatticeBytes, .always_faults = true}}}},
    .shape = shape,
    .reference = reference,
});

}  // namespace
}  // namespace gpusoak::checks::stencil
