// What the comparison of a capsule's memory records. It goes eight bytes at a time, so that an FP64 number stays whole.
#pragma once

#include "kernels/core/bits.h"

namespace gpusoak {

constexpr uint32_t kMostDifferences = 1 << 14;

struct Difference {
  uint64_t offset;
  uint64_t actual;
  uint32_t buffer;
};

/// The types are those that CUDA's atomics take.
struct BufferScore {
  unsigned long long wrong_words = 0;
  unsigned long long first_offset = ~0ULL;
  unsigned long long last_offset = 0;

  /// `mask` has the bits that differ.
  GPUSOAK_SHARED void add(uint64_t offset, uint64_t mask) {
    for (uint64_t at = offset; mask != 0; at += sizeof(Word), mask >>= 32) {
      if (static_cast<Word>(mask) == 0) continue;
      ++wrong_words;
      if (at < first_offset) first_offset = at;
      if (at > last_offset) last_offset = at;
    }
  }
};

/// A trial's digest is the sum of these, so their order doesn't matter.
GPUSOAK_SHARED inline uint64_t digest_of(const Difference& difference) {
  return mix(mix(uint64_t{difference.buffer} << 40 | difference.offset) ^ difference.actual);
}

/// Up to eight bytes at any alignment.
GPUSOAK_SHARED inline uint64_t unit_at(const uint8_t* bytes, uint64_t size, uint64_t offset) {
  uint64_t unit = 0;
  for (uint32_t i = 0; i < sizeof unit && offset + i < size; ++i) unit |= uint64_t{bytes[offset + i]} << 8 * i;
  return unit;
}

}  // namespace gpusoak
