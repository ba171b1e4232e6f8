// Sets of addresses, and of bytes in a capsule's buffers.
#pragma once

#include <boost/icl/interval_set.hpp>
#include <span>

#include "capsules/format/capsule.h"

namespace gpusoak {

using Stretch = boost::icl::right_open_interval<uint64_t>;
using StretchSet = boost::icl::interval_set<uint64_t, std::less, Stretch>;

inline Stretch stretch_of(const ByteRange& range) { return {range.offset, range.offset + range.bytes}; }
inline ByteRange range_of(const Stretch& stretch) { return {stretch.lower(), stretch.upper() - stretch.lower()}; }

/// In a set, each buffer's bytes start at a multiple of this, so that no two buffers touch.
constexpr uint64_t kBufferSpacing = 2 * kMostCapsuleBytes;

inline StretchSet set_of(std::span<const BufferRange> ranges) {
  StretchSet set;
  for (const auto& [buffer, offset, bytes] : ranges) set += stretch_of({buffer * kBufferSpacing + offset, bytes});
  return set;
}

inline std::vector<BufferRange> buffer_ranges(const StretchSet& set) {
  std::vector<BufferRange> ranges;
  for (const Stretch& each : set)
    ranges.push_back(
        {static_cast<uint32_t>(each.lower() / kBufferSpacing), each.lower() % kBufferSpacing, range_of(each).bytes});
  return ranges;
}

}  // namespace gpusoak
