// The special function unit's ex2, lg2, rcp and sin. No standard fixes their bits, so SMs vote on those, and the host
// only bounds the error. The bounds are at least four times as wide as those in the PTX manual. A tile ends with
// digests of many more results, which only the vote can judge.
#include <algorithm>

#include "kernels/arithmetic/operands.cuh"

namespace gpusoak::checks::approximate {
namespace {

constexpr uint32_t kPoints = 1024;
enum Function : uint32_t { kEx2, kLg2, kRcp, kSin, kFunctions };

constexpr uint32_t kBounded = kFunctions * kPoints;
constexpr uint32_t kDigestRounds = 24;

GPUSOAK_SHARED inline float argument(Operands& operands, uint32_t function) {
  if (function == kEx2) return operands.real() * 120;
  if (function == kSin) return operands.real() * 3.14F;
  const auto normal = bits_as<float>(operands.with_exponent<Fp32>(Fp32::kBias + operands.between(-120, 120)));
  return function == kLg2 ? fabsf(normal) : normal;
}

__device__ inline Word next_result(Operands& operands, uint32_t function) {
  float x = argument(operands, function);
  if (function == kEx2) asm("ex2.approx.f32 %0, %0;" : "+f"(x));
  if (function == kLg2) asm("lg2.approx.f32 %0, %0;" : "+f"(x));
  if (function == kRcp) asm("rcp.approx.f32 %0, %0;" : "+f"(x));
  if (function == kSin) asm("sin.approx.f32 %0, %0;" : "+f"(x));
  return bits_as<Word>(x);
}

__global__ void __launch_bounds__(kPoints) approximate(Frame frame) {
  const Tile tile(frame);
  for (const uint32_t point : tile.share(kPoints)) {
    Operands operands(frame.seed(), tile.number(), point);
#pragma unroll
    for (uint32_t function = 0; function < kFunctions; ++function) {
      tile.out()[function * kPoints + point] = next_result(operands, function);
    }
    Word digest = 0;
#pragma unroll 4
    for (uint32_t i = 0; i < kDigestRounds * kFunctions; ++i)
      digest = fold(digest, next_result(operands, i % kFunctions));
    tile.out()[kBounded + point] = digest;
  }
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  for (uint32_t point = 0; point < kPoints; ++point) {
    Operands operands(problem.seed, tile, point);
    for (uint32_t function = 0; function < kFunctions; ++function) {
      double x = argument(operands, function);
      if (function == kEx2) x = std::exp2(x);
      if (function == kLg2) x = std::log2(x);
      if (function == kRcp) x = 1 / x;
      if (function == kSin) x = std::sin(x);
      put(out.data(), function * kPoints + point, static_cast<float>(x));
    }
    out[kBounded + point] = 0;  // unknown to the host
  }
}

Shape shape(const Problem& /*problem*/) {
  return {.tile_words = kBounded + kPoints, .tiles = 5, .results_per_slot = kBounded * (1 + kDigestRounds)};
}

bool within_bounds(uint32_t offset, Word reference, Word actual) {
  if (offset >= kBounded) return true;
  const double exact = bits_as<float>(reference);
  const bool relative = offset / kPoints == kEx2 || offset / kPoints == kRcp;
  return std::fabs(bits_as<float>(actual) - exact) <= 0x1p-18 * std::max(std::fabs(exact), relative ? 0.0 : 1.0);
}

const Registration registration({
    .name = "approximate",
    .summary = "ex2, lg2, rcp and sin; SMs vote",
    .forms = {{.code = Tiled{.entry = approximate}}},
    .variants = {{.answer = SmsVote{within_bounds}}},
    .shape = shape,
    .reference = reference,
});

}  // namespace
}  // namespace gpusoak::checks::approximate
