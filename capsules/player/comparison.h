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
  unsigned long long balance = 0;  ///< 0 if the wrong words are the right ones in other places

  GPUSOAK_SHARED void add(uint64_t offset, uint64_t actual, uint64_t expected) {
    for (uint64_t at = offset; actual != expected; at += sizeof(Word), actual >>= 32, expected >>= 32) {
      if (static_cast<Word>(actual) == static_cast<Word>(expected)) continue;
      ++wrong_words;
      balance += mix(static_cast<Word>(actual)) - mix(static_cast<Word>(expected));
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

/// The digest of a piece of a step's output is the sum of these. Each is a bijection, so one wrong unit always shows.
GPUSOAK_SHARED inline uint64_t piece_term(uint32_t offset, uint64_t unit) {
  uint64_t term = unit + offset * uint64_t{0x9e3779b1};
  term = (term ^ term >> 32) * 0xbf58476d1ce4e5b9ULL;
  return term ^ term >> 32;
}

/// A step's unwritten memory is filled once with zeros, and once with this: a NaN in every format, and -1.
constexpr uint8_t kStepPoison = 0xff;

/// Makes those two fills look the same, so that only what was computed from them differs.
GPUSOAK_SHARED inline uint64_t without_step_poison(uint64_t unit) {
  for (uint64_t byte = kStepPoison; byte != 0; byte <<= 8) {
    if ((unit & byte) == byte) unit &= ~byte;
  }
  return unit;
}

}  // namespace gpusoak
