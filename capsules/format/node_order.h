// Which of a step's nodes have to wait for which, and streams on which they can run so.
#pragma once

#include <span>

#include "capsules/format/capsule.h"

namespace gpusoak {

class NodeOrder {
 public:
  /// Where more nodes than this could run side by side, some wait for others all the same.
  static constexpr uint32_t kMostStreams = 32;

  explicit NodeOrder(std::span<const CapsuleNode> nodes);

  uint32_t stream_count() const { return stream_count_; }
  uint32_t stream_of(uint32_t node) const { return streams_[node]; }
  /// Whether the second waits for the first, however indirectly.
  bool is_before(uint32_t first, uint32_t second) const { return clocks_[second][streams_[first]] > first; }
  bool are_unordered(uint32_t one, uint32_t other) const { return !is_before(one, other) && !is_before(other, one); }
  /// All nodes in turn, except that `late` and what waits for it come only after `until`.
  std::vector<uint32_t> with_late(uint32_t late, uint32_t until) const;

 private:
  /// By stream, one more than its latest node that a node waits for. It counts as waiting for itself.
  using Clock = std::array<uint32_t, kMostStreams>;

  std::vector<uint32_t> streams_;
  std::vector<Clock> clocks_;
  uint32_t stream_count_ = 0;
};

}  // namespace gpusoak
