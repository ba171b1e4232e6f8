// The cached trials of a check that has rows. A tile has 64 results of each row, from operands as the walk draws them.
// These trials sweep the launch shapes and reach every SM. The walk has the volume.
#pragma once

#include "kernels/core/kernel.h"
#include "kernels/instructions/operands.h"

namespace gpusoak {

constexpr uint32_t kRowPoints = 2 * kWarpLanes;

/// The rows before a check's first.
constexpr RowId rows_before(RowCheck check) {
  RowId count = 0;
  for (const Row& row : rows::kTable) count += row.check < check ? 1 : 0;
  return count;
}

constexpr uint32_t row_count(RowCheck check) {
  uint32_t count = 0;
  for (const Row& row : rows::kTable) count += row.check == check ? 1 : 0;
  return count;
}

GPUSOAK_SHARED inline RowOperands point_operands(const BandTable& bands, const OperandSpace& space, const Input& input,
                                                 uint32_t offset) {
  return with_step(bands, space, input.word(offset), offset % kSmLanes, [&](auto step) {
    constexpr uint32_t kAnyButTheFirst = 10;
    const auto operands = step.operands(kAnyButTheFirst, space.walk);
    return RowOperands{operands.a, operands.b, operands.c};
  });
}

/// A result as one word of a tile.
GPUSOAK_SHARED constexpr Word point_word(const ResultKind& kind, uint64_t result) {
  const uint64_t bits = kind.is_approximate() ? result : specified_part(kind, result);
  return static_cast<Word>(bits) ^ scramble(static_cast<Word>(bits >> 32));
}

/// Makes the rows the first variant of a kernel. Any others keep the shape and the reference that the kernel has.
Kernel with_row_variant(Kernel kernel, RowCheck check);

}  // namespace gpusoak
