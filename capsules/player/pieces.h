// How a capsule's buffers are cut up for the kernel that compares and restores them.
#pragma once

#include "capsules/format/capsule.h"

namespace gpusoak {

struct PieceLayout {
  uint64_t offset = 0;
  uint32_t bytes = 0;
  bool is_unwritten = false;
  bool changes = false;
};

/// In order, and without a gap. Unwritten ranges shrink to whole units of kPieceAlignment, but at the buffer's end.
std::vector<PieceLayout> cut_into_pieces(const Buffer& buffer, const Bytes& before, const Bytes& after);

}  // namespace gpusoak
