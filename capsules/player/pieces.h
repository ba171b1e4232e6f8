// How a capsule's buffers are cut up for the kernels that compare and restore them.
#pragma once

#include <span>

#include "capsules/format/capsule.h"

namespace gpusoak {

constexpr uint32_t kPieceBytes = 32 << 10;
/// A piece starts at a multiple of this within its buffer.
constexpr uint32_t kPieceAlignment = 16;

struct PieceLayout {
  uint64_t offset = 0;
  uint32_t bytes = 0;
  bool is_unwritten = false;
  bool changes = false;
};

/// In order, and without a gap. Unwritten ranges shrink to whole units of kPieceAlignment, but at the buffer's end.
std::vector<PieceLayout> cut_into_pieces(const Buffer& buffer, const Bytes& before, const Bytes& after);

/// In order, and none longer than kDigestedBytes.
std::vector<BufferRange> cut_into_pieces(std::span<const BufferRange> ranges);

/// What a step's digests are of.
class StepPieces {
 public:
  explicit StepPieces(const Capsule& step);

  const std::vector<BufferRange>& all() const { return pieces_; }
  uint32_t first_of(uint32_t node) const { return firsts_[node]; }
  std::span<const BufferRange> of(uint32_t node) const {
    return std::span(pieces_).subspan(firsts_[node], firsts_[node + 1] - firsts_[node]);
  }
  uint32_t node_of(uint32_t piece) const;

 private:
  std::vector<BufferRange> pieces_;
  std::vector<uint32_t> firsts_{0};
};

}  // namespace gpusoak
