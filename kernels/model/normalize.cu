// LayerNorm and RMSNorm, as a transformer runs them before every layer: BF16 inputs, a warp for each row, sums across
// its lanes, then a division by a square root. Each row has a scale of its own.
#include <array>

#include "kernels/core/tile.cuh"

namespace gpusoak::checks::normalize {
namespace {

enum Kind : uint32_t { kLayerNorm, kRmsNorm };
constexpr uint32_t kRows = 32;
constexpr uint32_t kPerLane = 8;
constexpr uint32_t kWidth = kPerLane * kWarp;
constexpr float kEpsilon = 1e-5F;

GPUSOAK_SHARED inline float as_bf16(float value) { return bits_as<float>(bits_as<Word>(value) & 0xffff0000); }

/// One lane's part of a row.
class Slice {
 public:
  Slice() = default;
  GPUSOAK_SHARED Slice(const Input& input, uint32_t row, uint32_t lane) {
    const auto scale = bits_as<float>((87 + input.word(~row) % 81) << 23);
    for (uint32_t i = 0; i < kPerLane; ++i)
      values_[i] = as_bf16(scale * input.real((2 + row) * kWidth + i * kWarp + lane));
  }

  GPUSOAK_SHARED float sum() const {
    float sum = 0;
    for (const float value : values_) sum += value;
    return sum;
  }

  GPUSOAK_SHARED float squares(float mean) const {
    float sum = 0;
    for (const float value : values_) sum = fmaf(value - mean, value - mean, sum);
    return sum;
  }

  GPUSOAK_SHARED void write(const Input& input, uint32_t lane, float mean, float squares, Word* row) const {
    const float inverse_deviation = 1 / sqrtf(squares / kWidth + kEpsilon);
    for (uint32_t i = 0; i < kPerLane; ++i) {
      const uint32_t column = i * kWarp + lane;
      put(row, column,
          fmaf((values_[i] - mean) * inverse_deviation, 1.5F + input.real(column), input.real(kWidth + column) / 16));
    }
  }

 private:
  float values_[kPerLane];
};

__device__ float warp_sum(float value) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(0xffffffff, value, distance);
  return value;
}

__global__ void __launch_bounds__(kRows* kWarp) normalize(Frame frame) {
  const Tile tile(frame);
  const Input input(frame.seed(), tile.number());
  const uint32_t lane = threadIdx.x % kWarp;
  for (uint32_t row = threadIdx.x / kWarp; row < kRows; row += blockDim.x / kWarp) {
    const Slice slice(input, row, lane);
    const float mean = frame.variant == kLayerNorm ? warp_sum(slice.sum()) / kWidth : 0;
    slice.write(input, lane, mean, warp_sum(slice.squares(mean)), tile.out() + row * kWidth);
  }
}

/// In the order of warp_sum().
template <class Term>
float sum_over_lanes(Term term) {
  std::array<float, kWarp> sums{};
  for (uint32_t lane = 0; lane < kWarp; ++lane) sums[lane] = term(lane);
  for (uint32_t distance = kWarp / 2; distance > 0; distance /= 2) {
    for (uint32_t lane = 0; lane < distance; ++lane) sums[lane] += sums[lane + distance];
  }
  return sums[0];
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Input input(problem.seed, tile);
  for (uint32_t row = 0; row < kRows; ++row) {
    std::array<Slice, kWarp> slices{};
    for (uint32_t lane = 0; lane < kWarp; ++lane) slices[lane] = Slice(input, row, lane);
    const float mean =
        problem.variant == kLayerNorm ? sum_over_lanes([&](uint32_t lane) { return slices[lane].sum(); }) / kWidth : 0;
    const float squares = sum_over_lanes([&](uint32_t lane) { return slices[lane].squares(mean); });
    for (uint32_t lane = 0; lane < kWarp; ++lane) slices[lane].write(input, lane, mean, squares, &out[row * kWidth]);
  }
}

const Registration registration({
    .name = "normalize",
    .summary = "LayerNorm and RMSNorm of BF16 rows at many scales",
    .forms = {{.code = Tiled{.entry = normalize, .blocks = {.least = kWarp, .multiple = kWarp}}}},
    .variants = {{"layer"}, {"rms"}},
    .shape =
        [](const Problem&) {
          return Shape{.tile_words = kRows * kWidth, .tiles = 7, .results_per_slot = 4 * kRows * kWidth};
        },
    .reference = reference,
});

}  // namespace
}  // namespace gpusoak::checks::normalize
