// The paths between a warp's lanes: the four shuffles, ballot and match. Each round feeds the next.
#include <algorithm>
#include <array>

#include "kernels/core/tile.cuh"

namespace gpusoak::checks::shuffle {
namespace {

constexpr uint32_t kLanes = 1024;
constexpr uint32_t kRounds = 32;
constexpr uint32_t kExchanges = 6;  ///< per round
constexpr uint32_t kAll = 0xffffffff;

__global__ void __launch_bounds__(kLanes) shuffle(Frame frame) {
  const Tile tile(frame);
  const Input input(frame.seed(), tile.number());
  for (const uint32_t i : Share(threadIdx.x, kLanes)) {
    Word value = input.word(i);
    for (uint32_t round = 0; round < kRounds; ++round) {
      Word next = fold(value, __shfl_sync(kAll, value, static_cast<int>(value % kWarp)));
      next = fold(next, __shfl_xor_sync(kAll, value, static_cast<int>(round)));
      next = fold(next, __shfl_up_sync(kAll, value, round));
      next = fold(next, __shfl_down_sync(kAll, value, round));
      next = fold(next, __ballot_sync(kAll, static_cast<int>(value >> 31)));
      value = fold(next, __match_any_sync(kAll, value >> 29));
    }
    tile.out()[i] = value;
  }
}

Word exchange(const std::array<Word, kWarp>& warp, uint32_t lane, uint32_t round) {
  const Word value = warp[lane];
  Word ballot = 0;
  Word matches = 0;
  for (uint32_t other = 0; other < kWarp; ++other) {
    ballot |= warp[other] >> 31 << other;
    matches |= static_cast<Word>(warp[other] >> 29 == value >> 29) << other;
  }
  Word next = fold(value, warp[value % kWarp]);
  next = fold(next, warp[lane ^ round]);
  next = fold(next, warp[lane >= round ? lane - round : lane]);
  next = fold(next, warp[lane + round < kWarp ? lane + round : lane]);
  return fold(fold(next, ballot), matches);
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Input input(problem.seed, tile);
  for (uint32_t first = 0; first < kLanes; first += kWarp) {
    for (uint32_t lane = 0; lane < kWarp; ++lane) out[first + lane] = input.word(first + lane);
    for (uint32_t round = 0; round < kRounds; ++round) {
      std::array<Word, kWarp> warp{};
      std::copy_n(&out[first], kWarp, warp.begin());
      for (uint32_t lane = 0; lane < kWarp; ++lane) out[first + lane] = exchange(warp, lane, round);
    }
  }
}

const Registration registration({
    .name = "shuffle",
    .summary = "warp shuffles, ballot and match",
    .forms = {{.code = Tiled{.entry = shuffle, .blocks = {.least = kWarp, .multiple = kWarp}}}},
    .shape =
        [](const Problem&) {
          return Shape{.tile_words = kLanes, .tiles = 7, .results_per_slot = kLanes * kRounds * kExchanges};
        },
    .reference = reference,
});

}  // namespace
}  // namespace gpusoak::checks::shuffle
