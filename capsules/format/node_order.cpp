#include "capsules/format/node_order.h"

#include <algorithm>
#include <numeric>

namespace gpusoak {

NodeOrder::NodeOrder(std::span<const CapsuleNode> nodes) {
  Clock latest{};
  for (uint32_t node = 0; node < nodes.size(); ++node) {
    Clock clock{};
    const auto wait_for = [&](uint32_t earlier) {
      std::ranges::transform(clock, clocks_[earlier], clock.begin(), std::ranges::max);
    };
    std::ranges::for_each(nodes[node].after, wait_for);
    // The first stream that has nothing on it which this node doesn't wait for anyway.
    auto stream = static_cast<uint32_t>(std::ranges::mismatch(clock, latest, std::not_equal_to()).in1 - clock.begin());
    if (stream == kMostStreams) {
      stream = node % kMostStreams;
      wait_for(latest[stream] - 1);
    }
    clock[stream] = latest[stream] = node + 1;
    stream_count_ = std::max(stream_count_, stream + 1);
    streams_.push_back(stream);
    clocks_.push_back(clock);
  }
}

std::vector<uint32_t> NodeOrder::with_late(uint32_t late, uint32_t until) const {
  std::vector<uint32_t> order(streams_.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.begin() + until + 1,
                        [&](uint32_t node) { return !is_before(late, node); });
  return order;
}

}  // namespace gpusoak
