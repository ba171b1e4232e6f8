#include "capsules/player/pieces.h"

#include <algorithm>
#include <cstring>

#include "capsules/player/capsule_steps.h"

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

}  // namespace gpusoak
