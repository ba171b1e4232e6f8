// Device memory that the program has allocated and not yet written. Filling it with a marker would be more exact, but
// could change the program's results. So whatever a call may have written counts as written.
#pragma once

#include <map>

#include "capsules/format/ranges.h"

namespace gpusoak {

class Unwritten {
 public:
  void allocate(uint64_t address, uint64_t bytes) {
    ranges_ += stretch_of({address, bytes});
    sizes_[address] = bytes;
  }
  void write(uint64_t address, uint64_t bytes) { ranges_ -= stretch_of({address, bytes}); }
  /// All of the allocation that this address lies in.
  void write_around(uint64_t address) {
    const auto next = sizes_.upper_bound(address);
    if (next == sizes_.begin()) return;
    const auto [start, bytes] = *std::prev(next);
    if (address - start >= bytes) return;
    write(start, bytes);
    sizes_.erase(start);
  }
  void write_anywhere() { *this = {}; }
  bool is_empty() const { return ranges_.empty(); }

  /// Only those that hold zeros, as new memory does. A kernel can write through a pointer that no argument shows.
  std::vector<ByteRange> within(uint64_t address, const Bytes& content) const {
    constexpr size_t kMostRanges = 16;
    std::vector<ByteRange> found;
    for (const auto& range : ranges_& stretch_of({address, content.size()})) {
      const auto first = content.begin() + static_cast<ptrdiff_t>(range.lower() - address);
      const auto last = content.begin() + static_cast<ptrdiff_t>(range.upper() - address);
      if (found.size() < kMostRanges && std::count(first, last, 0) == last - first)
        found.push_back({range.lower() - address, range.upper() - range.lower()});
    }
    return found;
  }

 private:
  StretchSet ranges_;
  std::map<uint64_t, uint64_t> sizes_;
};

}  // namespace gpusoak
