#include "kernels/instructions/row_tile.h"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/instructions/reference.h"

namespace gpusoak {
namespace {

void row_reference(RowCheck check, const Problem& problem, uint32_t tile, std::span<Word> out) {
  const Input input(problem.seed, tile);
  const RowId first_row = rows_before(check);
  std::ranges::fill(out, 0);
  for (uint32_t first = 0; first < out.size(); first += kWarpLanes) {
    const RowId id = first_row + first / kRowPoints;
    const Row& row = row_of(id);
    if (row.least_architecture > static_cast<int>(problem.extent)) continue;
    RowOperands warp[kWarpLanes];
    for (uint32_t lane = 0; lane < kWarpLanes; ++lane)
      warp[lane] = point_operands(band_table(), row.operands, input, first + lane);
    for (uint32_t lane = 0; lane < kWarpLanes; ++lane)
      out[first + lane] = point_word(row.result, host_result(id, warp, lane));
  }
}

/// Flips a bit of one result of a walk's step, and says whether its digest changed.
bool walk_fault_shows(RowCheck check, uint64_t seed) {
  Dice dice(seed);
  const RowId id = rows_before(check) + dice.below(row_count(check));
  const ResultKind& kind = row_of(id).result;
  std::vector<uint64_t> results = lane_results(id, dice.word(), dice.below(kSmLanes));
  const Word clean = digest_step(id, 0, results);
  results[dice.below(kStepResults)] ^= uint64_t{1}
                                       << dice.below(kind.is_predicate ? 1 : kind.format.bits * kind.format.count);
  return digest_step(id, 0, results) != clean;
}

}  // namespace

Kernel with_row_variant(Kernel kernel, RowCheck check) {
  const auto row_at = [first = rows_before(check)](size_t offset) -> const Row& {
    return row_of(first + static_cast<RowId>(offset / kRowPoints));
  };
  const uint32_t words = row_count(check) * kRowPoints;
  const Kernel others = kernel;
  kernel.name = kRowCheckNames[static_cast<size_t>(check)];
  kernel.extent = Extent::architecture;
  if (row_at(0).result.is_approximate()) {
    kernel.variants.front().answer = SmsVote{[row_at](uint32_t offset, Word reference, Word actual) {
      return is_allowed(row_at(offset), reference, actual);
    }};
  }
  kernel.shape = [words, shape = others.shape](const Problem& problem) {
    return problem.variant == 0 ? Shape{.tile_words = words, .tiles = 7} : shape(problem);
  };
  kernel.reference = [check, others](const Problem& problem, uint32_t tile, std::span<Word> out) {
    if (problem.variant != 0) return compute_tile(others, problem, tile, out);
    row_reference(check, problem, tile, out);
  };
  kernel.planted_fault_shows = [check, shows = others.planted_fault_shows](uint64_t seed, uint32_t variant) {
    return variant != 0 && shows ? (*shows)(seed, variant) : walk_fault_shows(check, seed);
  };
  kernel.explain = [row_at](const Problem& problem, std::span<const Word> expected, std::span<const Word> actual) {
    const auto offset = static_cast<size_t>(std::ranges::mismatch(expected, actual).in1 - expected.begin());
    if (problem.variant != 0 || offset == expected.size()) return std::string();
    return fmt::format("word {}, a result of {}, is {:#010x}, not {:#010x}", offset, row_at(offset).name,
                       actual[offset], expected[offset]);
  };
  return kernel;
}

}  // namespace gpusoak
