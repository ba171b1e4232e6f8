#include "capsules/player/player.h"

namespace gpusoak {

Playback compare_contents(const Recording& recording, const std::vector<Bytes>& contents) {
  Playback playback{.digests = {0}, .buffers = std::vector<BufferScore>(contents.size())};
  for (uint32_t buffer = 0; buffer < contents.size(); ++buffer) {
    const Bytes& actual = contents[buffer];
    const Bytes& expected = recording.after[buffer];
    if (actual == expected) continue;
    for (uint64_t offset = 0; offset < actual.size(); offset += sizeof(uint64_t)) {
      const Difference difference{offset, unit_at(actual.data(), actual.size(), offset), buffer};
      const uint64_t right = unit_at(expected.data(), expected.size(), offset);
      if (difference.actual == right) continue;
      playback.digests.front() += digest_of(difference);
      playback.buffers[buffer].add(offset, difference.actual, right);
      if (playback.differences.size() < kMostDifferences) playback.differences.push_back(difference);
    }
  }
  return playback;
}

uint64_t digest_of_piece(std::span<const uint8_t> contents, bool ignores_poison) {
  uint64_t digest = 0;
  for (uint32_t offset = 0; offset < contents.size(); offset += sizeof(uint64_t)) {
    const uint64_t unit = unit_at(contents.data(), contents.size(), offset);
    digest += piece_term(offset, ignores_poison ? without_step_poison(unit) : unit);
  }
  return digest;
}

}  // namespace gpusoak
