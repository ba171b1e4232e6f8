// Atomic operations in shared and global memory, under contention. Each cell sees one kind of operation, and each kind
// gives the same result in any order. In the second variant, half of a tile's global operations come from another
// block, so no SM is blamed for it.
#include <algorithm>

#include "kernels/core/tile.cuh"

namespace gpusoak::checks::atomics {
namespace {

constexpr uint32_t kOperations = 1024;
constexpr uint32_t kCells = 32;
enum Kind : uint32_t { kAdd, kXor, kOr, kMax, kMin, kCompareAndSwap, kFloatAdd, kWideAdd };
/// The wide cells take two words each. The tile holds the global table, then a copy of the shared one.
constexpr uint32_t kTableWords = (kWideAdd + 2) * kCells;

struct Operation {
  GPUSOAK_SHARED Operation(const Input& input, uint32_t index)
      : value(input.word(index)), cell(scramble(value) % kCells) {}

  GPUSOAK_SHARED Word* at(Word* table, Kind kind) const {
    return table + size_t{kind} * kCells + size_t{cell} * (kind == kWideAdd ? 2 : 1);
  }
  GPUSOAK_SHARED Word bit() const { return Word{1} << value % 32; }
  /// Small enough that sums are exact.
  GPUSOAK_SHARED float real() const { return static_cast<float>(value >> 19); }
  GPUSOAK_SHARED uint64_t wide() const { return uint64_t{value} << 20; }

  Word value;
  uint32_t cell;
};

__device__ void apply(Word* table, const Operation& op) {
  atomicAdd(op.at(table, kAdd), op.value);
  atomicXor(op.at(table, kXor), op.value);
  atomicOr(op.at(table, kOr), op.bit());
  atomicMax(op.at(table, kMax), op.value);
  atomicMin(reinterpret_cast<int*>(op.at(table, kMin)), static_cast<int>(op.value));
  for (Word guess = 0, seen = 0; (seen = atomicCAS(op.at(table, kCompareAndSwap), guess, guess - op.value)) != guess;) {
    guess = seen;
  }
  atomicAdd(reinterpret_cast<float*>(op.at(table, kFloatAdd)), op.real());
  atomicAdd(reinterpret_cast<unsigned long long*>(op.at(table, kWideAdd)), op.wide());
}

__global__ void clear_table(Frame frame) {
  for (const uint32_t i : Share(threadIdx.x, kTableWords)) frame.slot_words(blockIdx.x)[i] = 0;
}

__device__ void run_block(const Frame& frame, uint32_t thread, uint32_t slot, uint32_t helped_slot) {
  auto* const table = shared_array<Word>();
  for (const uint32_t i : Share(thread, kTableWords)) table[i] = 0;
  __syncthreads();
  const Input own(frame.seed(), frame.tile_of(slot));
  const Input helped(frame.seed(), frame.tile_of(helped_slot));
  for (const uint32_t i : Share(thread, kOperations)) {
    apply(table, Operation(own, i));
    apply(frame.slot_words(i % 2 == 0 ? slot : helped_slot), Operation(i % 2 == 0 ? own : helped, i));
  }
  __syncthreads();
  for (const uint32_t i : Share(thread, kTableWords)) frame.slot_words(slot)[kTableWords + i] = table[i];
}

__global__ void __launch_bounds__(1024) atomics(Frame frame) {
  if (frame.variant == 1) return run_block(frame, threadIdx.x, blockIdx.x, (blockIdx.x + 1) % gridDim.x);
  const Tile tile(frame);
  run_block(frame, tile.thread(), tile.slot(), tile.slot());
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Input input(problem.seed, tile);
  std::fill(out.begin(), out.end(), 0);
  for (uint32_t i = 0; i < kOperations; ++i) {
    const Operation op(input, i);
    const auto cell = [&](Kind kind) -> Word& { return *op.at(out.data(), kind); };
    cell(kAdd) += op.value;
    cell(kXor) ^= op.value;
    cell(kOr) |= op.bit();
    cell(kMax) = std::max(cell(kMax), op.value);
    cell(kMin) = std::min(static_cast<int>(cell(kMin)), static_cast<int>(op.value));
    cell(kCompareAndSwap) -= op.value;
    put(&cell(kFloatAdd), 0, bits_as<float>(cell(kFloatAdd)) + op.real());
    Word* const wide = &cell(kWideAdd);
    put(wide, 0, (uint64_t{wide[1]} << 32 | wide[0]) + op.wide());
  }
  std::copy_n(out.begin(), kTableWords, out.begin() + kTableWords);
}

Shape shape(const Problem& /*problem*/) {
  return {.tile_words = 2 * kTableWords,
          .tiles = 13,
          .shared_bytes = kTableWords * sizeof(Word),
          .results_per_slot = 2 * kOperations * (kWideAdd + 1)};
}

const Registration registration({
    .name = "atomics",
    .summary = "contended atomic operations in shared and global memory",
    .forms = {{.code = Tiled{.entry = atomics, .prepare = clear_table}}},
    .variants = {{"one_block"}, {.name = "two_blocks", .trials = Trials::only_cached}},
    .shape = shape,
    .reference = reference,
});

}  // namespace
}  // namespace gpusoak::checks::atomics
