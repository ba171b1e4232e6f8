// A check whose first variant is its rows of the table of instructions. kernels/instructions/row_tile.h says what a
// tile holds.
#pragma once

#include "kernels/arithmetic/lanes.cuh"
#include "kernels/instructions/execute.cuh"
#include "kernels/instructions/row_tile.h"

namespace gpusoak {

template <RowCheck kCheck>
struct RowsOfCheck {
  static constexpr RowId kFirst = rows_before(kCheck);
  static constexpr uint32_t kWords = row_count(kCheck) * kRowPoints;
  static constexpr bool kCrossesLanes = row_of(kFirst).crosses_lanes();

  static constexpr bool takes(const Row& row) { return row.check == kCheck; }
};

template <RowCheck kCheck>
__device__ inline void row_tile(const Frame& frame) {
  using Rows = RowsOfCheck<kCheck>;
  const Tile tile(frame);
  const Input input(frame.seed(), tile.number());
  for (const uint32_t offset : Share(Rows::kCrossesLanes ? threadIdx.x : tile.thread(), Rows::kWords)) {
    const RowId id = Rows::kFirst + offset / kRowPoints;
    const RowOperands operands = point_operands(device_bands, device_spaces[id], input, offset);
    Word word = 0;
    visit_row<Rows>(id, [&](auto row) {
      constexpr ResultKind kKind = row_of(decltype(row)::kRow).result;
      word = point_word(kKind, row.execute(operands));
    });
    tile.out()[offset] = word;
  }
}

/// `Lane` computes the variants after the first, if there are any.
template <RowCheck kCheck, class Lane>
__global__ void __launch_bounds__(kLanes) row_kernel(Frame frame) {
  if constexpr (!std::is_void_v<Lane>) {
    if (frame.variant != 0) return lane_tile<Lane>(frame);
  }
  row_tile<kCheck>(frame);
}

/// Completes a kernel that has its summary. With a `Lane`, it has been through with_lanes().
template <RowCheck kCheck, class Lane = void>
Kernel row_check(Kernel kernel) {
  const Entry entry = row_kernel<kCheck, Lane>;
  constexpr uint32_t kMultiple = RowsOfCheck<kCheck>::kCrossesLanes ? kWarp : 1;
  kernel.forms = {{.code = Tiled{.entry = entry,
                                 .blocks = {.least = kMultiple, .multiple = kMultiple},
                                 .set_up = [](const Trial& trial) { upload_row_tables(trial.stream); }}}};
  return with_row_variant(std::move(kernel), kCheck);
}

}  // namespace gpusoak
