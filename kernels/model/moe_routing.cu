// The routing of a mixture of experts. Each token picks its top two of 32 experts, tokens are counted and sorted into
// expert order with atomics, gathered, worked on, and added back to where they came from. Where a token lands among
// its expert's is left to chance, but no result depends on it, and two terms add to the same bits in either order.
#include <algorithm>
#include <array>

#include "kernels/core/tile.cuh"

namespace gpusoak::checks::moe_routing {
namespace {

constexpr uint32_t kTokens = 128;
constexpr uint32_t kExperts = kWarp;
constexpr uint32_t kHidden = kWarp;
constexpr uint32_t kRoutes = 2 * kTokens;
/// The tile holds the tokens' results, then where each expert's routes start.
constexpr uint32_t kResults = kTokens * kHidden;

struct Shared {
  float features[kResults];
  float gates[kRoutes];
  uint32_t experts[kRoutes];
  uint32_t ranks[kRoutes];  ///< among the expert's routes
  uint32_t sorted[kRoutes];
  uint32_t counts[kExperts];
  uint32_t starts[kExperts];
};

/// In [1, 2), with the expert in the lowest bits so that no two tie.
GPUSOAK_SHARED inline float score(const Input& input, uint32_t token, uint32_t expert) {
  return bits_as<float>(0x3f800000 | (input.word(token * kExperts + expert) & 0x007fffe0) | expert);
}

/// Far from zero, since global atomics flush subnormals.
GPUSOAK_SHARED inline float feature(const Input& input, uint32_t index) {
  return bits_as<float>(0x3e000000 | (input.word(kResults + index) & 0x81ffffff));
}

GPUSOAK_SHARED inline float expert_output(const Input& input, uint32_t expert, uint32_t column, float value,
                                          float gate) {
  return gate * value * feature(input, kResults + expert * kHidden + column);
}

__device__ float warp_max(float value) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    value = fmaxf(value, __shfl_xor_sync(0xffffffff, value, distance));
  return value;
}

__global__ void clear_results(Frame frame) {
  for (const uint32_t i : Share(threadIdx.x, kResults)) frame.slot_words(blockIdx.x)[i] = 0;
}

__device__ void choose_experts(const Input& input, Shared& shared) {
  const uint32_t lane = threadIdx.x % kWarp;
  for (uint32_t token = threadIdx.x / kWarp; token < kTokens; token += blockDim.x / kWarp) {
    const float own = score(input, token, lane);
    const float best = warp_max(own);
    const float second = warp_max(own == best ? 0 : own);
    if (own < second) continue;
    const uint32_t route = 2 * token + (own == best ? 0 : 1);
    shared.gates[route] = own / (best + second);
    shared.experts[route] = lane;
    shared.ranks[route] = atomicAdd(&shared.counts[lane], 1U);
  }
}

/// By the first warp.
__device__ uint32_t routes_before(uint32_t count) {
  uint32_t sum = count;
  for (uint32_t distance = 1; distance < kWarp; distance *= 2) {
    const uint32_t below = __shfl_up_sync(0xffffffff, sum, distance);
    if (threadIdx.x >= distance) sum += below;
  }
  return sum - count;
}

__global__ void __launch_bounds__(1024) moe_routing(Frame frame) {
  const Tile tile(frame);
  const Input input(frame.seed(), tile.number());
  Shared& shared = *shared_array<Shared>();
  for (const uint32_t i : tile.share(kResults)) shared.features[i] = feature(input, i);
  if (threadIdx.x < kExperts) shared.counts[threadIdx.x] = 0;
  __syncthreads();
  choose_experts(input, shared);
  __syncthreads();
  if (threadIdx.x < kExperts) {
    shared.starts[threadIdx.x] = routes_before(shared.counts[threadIdx.x]);
    tile.out()[kResults + threadIdx.x] = shared.starts[threadIdx.x];
  }
  __syncthreads();
  // The remainders keep a faulty SM's indices in bounds, so that it gives a mismatch and not an Xid.
  for (const uint32_t route : tile.share(kRoutes)) {
    shared.sorted[(shared.starts[shared.experts[route] % kExperts] + shared.ranks[route]) % kRoutes] = route;
  }
  __syncthreads();
  for (const uint32_t i : tile.share(kRoutes * kHidden)) {
    const uint32_t route = shared.sorted[i / kHidden] % kRoutes;
    const uint32_t place = route / 2 * kHidden + i % kHidden;
    atomicAdd(reinterpret_cast<float*>(tile.out()) + place,
              expert_output(input, shared.experts[route], i % kHidden, shared.features[place], shared.gates[route]));
  }
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Input input(problem.seed, tile);
  std::fill(out.begin(), out.end(), 0);
  for (uint32_t token = 0; token < kTokens; ++token) {
    std::array<float, kExperts> scores{};
    for (uint32_t expert = 0; expert < kExperts; ++expert) scores[expert] = score(input, token, expert);
    std::partial_sort(scores.begin(), scores.begin() + 2, scores.end(), std::greater<>());
    for (const float chosen : {scores[0], scores[1]}) {
      const uint32_t expert = bits_as<Word>(chosen) % kExperts;
      for (uint32_t later = expert + 1; later < kExperts; ++later) ++out[kResults + later];
      for (uint32_t place = token * kHidden; place < (token + 1) * kHidden; ++place) {
        const float term =
            expert_output(input, expert, place % kHidden, feature(input, place), chosen / (scores[0] + scores[1]));
        put(out.data(), place, bits_as<float>(out[place]) + term);
      }
    }
  }
}

Shape shape(const Problem& /*problem*/) {
  return {.tile_words = kResults + kExperts,
          .tiles = 7,
          .shared_bytes = sizeof(Shared),
          .results_per_slot = 3 * kRoutes * kHidden};
}

const Registration registration({
    .name = "moe_routing",
    .summary = "top-2 routing to 32 experts, with gather and scatter-add",
    .forms = {{.code = Tiled{moe_routing, {.least = kWarp, .multiple = kWarp}, clear_results}}},
    .shape = shape,
    .reference = reference,
});

}  // namespace
}  // namespace gpusoak::checks::moe_routing
