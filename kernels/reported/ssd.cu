// Block matching: the sum of squared differences between a 32 x 32 patch and each of 32 x 32 places in a 64 x 96
// window, both in shared memory, four places per thread, with 24-bit multiplies. A kernel like this was reported to be
// wrong with its loop rolled, and right when unrolled or with an extra barrier. That was probably the compiler, so all
// three forms are correct code and must match one golden.
#include "kernels/core/tile.cuh"

namespace gpusoak::checks::ssd {
namespace {

enum class Loop { rolled, unrolled, extra_barrier };

constexpr uint32_t kPatch = 32;
constexpr uint32_t kWindowWidth = 96;
constexpr uint32_t kWindowHeight = 64;
constexpr uint32_t kPatchBytes = kPatch * kPatch;
constexpr uint32_t kImageBytes = kPatchBytes + kWindowWidth * kWindowHeight;
constexpr uint32_t kPlaces = 32 * 32;
constexpr uint32_t kSums = 4;
constexpr uint32_t kThreads = kPlaces / kSums;

/// Where the window under a place starts. Places are two pixels apart across, and one down.
GPUSOAK_SHARED constexpr uint32_t window_start(uint32_t place) {
  return kPatchBytes + place / 32 * kWindowWidth + place % 32 * 2;
}

template <Loop kLoop, bool kOverlappingWrite = false>
__global__ void __launch_bounds__(kThreads) ssd(Frame frame) {
  const Tile tile(frame);
  const Input input(frame.seed(), tile.number());
  auto* const image = shared_array<uint8_t>();
  for (const uint32_t i : tile.share(kImageBytes)) image[i] = static_cast<uint8_t>(input.word(i));
  __syncthreads();

  const uint8_t* const window = image + window_start(tile.thread() * kSums);
  int sums[kSums] = {};
  const auto add_pixel = [&](uint32_t y, uint32_t x) {
#pragma unroll
    for (uint32_t j = 0; j < kSums; ++j) {
      const int difference = window[y * kWindowWidth + x + 2 * j] - image[y * kPatch + x];
      sums[j] += __mul24(difference, difference);
    }
  };
#pragma unroll 1
  for (uint32_t y = 0; y < kPatch; ++y) {
    if constexpr (kLoop == Loop::unrolled) {
#pragma unroll
      for (uint32_t x = 0; x < kPatch; ++x) add_pixel(y, x);
    } else {
#pragma unroll 1
      for (uint32_t x = 0; x < kPatch; ++x) add_pixel(y, x);
    }
    if constexpr (kLoop == Loop::extra_barrier) __syncthreads();
  }
  const uint32_t first = tile.thread() * (kOverlappingWrite ? 1 : kSums);
  for (uint32_t j = 0; j < kSums; ++j) put(tile.out(), first + j, sums[j]);
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Input input(problem.seed, tile);
  std::vector<uint8_t> image(kImageBytes);
  for (uint32_t i = 0; i < kImageBytes; ++i) image[i] = static_cast<uint8_t>(input.word(i));
  for (uint32_t place = 0; place < kPlaces; ++place) {
    int sum = 0;
    for (size_t y = 0; y < kPatch; ++y) {
      for (size_t x = 0; x < kPatch; ++x) {
        const int difference = image[window_start(place) + y * kWindowWidth + x] - image[y * kPatch + x];
        sum += difference * difference;
      }
    }
    put(out.data(), place, sum);
  }
}

Tiled tiled(Entry entry) { return {.entry = entry, .blocks = {.least = kThreads, .most = kThreads}}; }

const Registration registration({
    .name = "ssd",
    .summary = "block matching on bytes in shared memory, with 24-bit multiplies",
    .forms = {{.name = "rolled", .code = tiled(ssd<Loop::rolled>)},
              {.name = "unrolled", .code = tiled(ssd<Loop::unrolled>)},
              {.name = "extra_barrier", .code = tiled(ssd<Loop::extra_barrier>)},
              {.name = "overlapping_write",
               .code = tiled(ssd<Loop::rolled, true>),
               .role = Reproducer{"the output index steps by one pixel per thread instead of four"}}},
    .shape =
        [](const Problem&) {
          return Shape{.tile_words = kPlaces,
                       .tiles = 7,
                       .shared_bytes = kImageBytes,
                       .results_per_slot = kPlaces * kPatchBytes};
        },
    .reference = reference,
});

}  // namespace
}  // namespace gpusoak::checks::ssd
