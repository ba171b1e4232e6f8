#include "capsules/player/pieces.h"

#include <algorithm>
#include <cstring>

namespace gpusoak {

std::vector<PieceLayout> cut_into_pieces(const Buffer& buffer, const Bytes& before, const Bytes& after) {
  std::vector<PieceLayout> pieces;
  uint64_t done = 0;
  const auto cut_until = [&](uint64_t end, bool is_unwritten) {
    while (done < end) {
      const auto bytes = static_cast<uint32_t>(std::min<uint64_t>(kPieceBytes, end - done));
      pieces.push_back({done, bytes, is_unwritten, std::memcmp(&before[done], &after[done], bytes) != 0});
      done += bytes;
    }
  };
  for (const auto& [offset, bytes] : buffer.unwritten) {
    const uint64_t start = (offset + kPieceAlignment - 1) / kPieceAlignment * kPieceAlignment;
    const uint64_t end = offset + bytes;
    if (start >= end) continue;
    cut_until(start, false);
    cut_until(end == before.size() ? end : end / kPieceAlignment * kPieceAlignment, true);
  }
  cut_until(before.size(), false);
  return pieces;
}

std::vector<BufferRange> cut_into_pieces(std::span<const BufferRange> ranges) {
  std::vector<BufferRange> pieces;
  for (const auto& [buffer, offset, bytes] : ranges) {
    for (uint64_t done = 0; done < bytes; done += kDigestedBytes)
      pieces.push_back({buffer, offset + done, std::min<uint64_t>(kDigestedBytes, bytes - done)});
  }
  return pieces;
}

StepPieces::StepPieces(const Capsule& step) {
  for (const CapsuleNode& node : step.nodes) {
    if (!node.varies) std::ranges::copy(cut_into_pieces(node.outputs), std::back_inserter(pieces_));
    firsts_.push_back(static_cast<uint32_t>(pieces_.size()));
  }
}

uint32_t StepPieces::node_of(uint32_t piece) const {
  return static_cast<uint32_t>(std::ranges::upper_bound(firsts_, piece) - firsts_.begin() - 1);
}

}  // namespace gpusoak
