// FP64 Romberg integration: the midpoint rule with three times the points at each stage, then polynomial
// extrapolation of five estimates to a step of zero. It uses per-thread arrays and real calls, so it exercises the
// stack. A kernel like this was reported to work in one warp and nowhere else; the table that all warps share is a
// reconstruction with that symptom.
#include "kernels/core/tile.cuh"

namespace gpusoak::checks::romberg {
namespace {

constexpr int kEstimates = 5;
constexpr uint32_t kIntegrals = 256;

__device__ double module_table[kWarp][kEstimates];

/// (a + b x) / (1 + c x^2), integrated from 0 to `end`.
struct Integral {
  double a, b, c, end;
};

GPUSOAK_SHARED __attribute__((noinline)) double integrand(const Integral& f, double x) {
  return fma(f.b, x, f.a) / fma(f.c * x, x, 1.0);
}

/// The estimate with three times `points` midpoints, given the one with `points`.
GPUSOAK_SHARED __attribute__((noinline)) double refine(const Integral& f, double estimate, int points) {
  const double step = f.end / (3.0 * points);
  double sum = 0;
  for (int i = 0; i < points; ++i) {
    sum += integrand(f, (3 * i + 0.5) * step);
    sum += integrand(f, (3 * i + 2.5) * step);
  }
  return fma(step, sum, estimate / 3);
}

/// Neville's scheme. The error is a series in the squared step, which shrinks ninefold per stage.
GPUSOAK_SHARED __attribute__((noinline)) double extrapolate(volatile double* table) {
  double ratio = 1;
  for (int order = 1; order < kEstimates; ++order) {
    ratio *= 9;
    for (int i = 0; i + order < kEstimates; ++i) table[i] = table[i + 1] + (table[i + 1] - table[i]) / (ratio - 1);
  }
  return table[0];
}

GPUSOAK_SHARED inline double integrate(Dice dice, volatile double* table) {
  const Integral f{1 + dice.unit(), dice.unit(), dice.unit(), 1 + dice.unit()};
  double estimate = f.end * integrand(f, f.end / 2);
  table[0] = estimate;
  for (int stage = 1, points = 1; stage < kEstimates; ++stage, points *= 3) {
    estimate = refine(f, estimate, points);
    table[stage] = estimate;
  }
  return extrapolate(table);
}

template <bool kSharedScratch>
__global__ void __launch_bounds__(kIntegrals) romberg(Frame frame) {
  const Tile tile(frame);
  double own_table[kEstimates];
  double* table = own_table;
  if constexpr (kSharedScratch) table = module_table[threadIdx.x % kWarp];
  for (const uint32_t i : tile.share(kIntegrals)) {
    put(tile.out(), i, integrate(Dice(frame.seed(), tile.number(), i), table));
  }
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  double table[kEstimates];
  for (uint32_t i = 0; i < kIntegrals; ++i) put(out.data(), i, integrate(Dice(problem.seed, tile, i), table));
}

Tiled tiled(Entry entry) { return {.entry = entry, .blocks = {.most = kIntegrals}}; }

const Registration registration({
    .name = "romberg",
    .summary = "FP64 Romberg integration, with per-thread arrays and nested calls",
    .forms = {{.code = tiled(romberg<false>)},
              {.name = "shared_scratch",
               .code = tiled(romberg<true>),
               .role = Reproducer{"the extrapolation table is one array for the whole grid, indexed by lane"}}},
    .shape = [](const Problem&) { return Shape{.tile_words = 2 * kIntegrals, .tiles = 13}; },
    .reference = reference,
});

}  // namespace
}  // namespace gpusoak::checks::romberg
