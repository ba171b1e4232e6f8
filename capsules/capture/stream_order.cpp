#include "capsules/capture/stream_order.h"

#include <algorithm>

namespace gpusoak {

void StreamOrder::merge(Clock& clock, const Clock& other) {
  for (const auto& [stream, node] : other) clock[stream] = std::max(clock[stream], node);
}

StreamOrder::Clock& StreamOrder::catch_up(const StreamName& stream) {
  Clock& known = streams_[stream].known;
  merge(known, host_);
  for (const auto& [other, progress] : streams_) {
    const bool takes_turns =
        std::minmax({stream.kind, other.kind}) == std::pair(StreamName::legacy, StreamName::blocking);
    if (takes_turns) merge(known, progress.known);
  }
  return known;
}

std::vector<uint32_t> StreamOrder::predecessors(const StreamName& stream) {
  const Clock& known = catch_up(stream);
  Clock& waited_for = streams_[stream].waited_for;
  std::vector<uint32_t> nodes;
  for (const auto& [other, node] : known) {
    if (!waited_for.contains(other) || waited_for[other] != node) nodes.push_back(node);
  }
  waited_for = known;
  return nodes;
}

void StreamOrder::host_waits_for_all() {
  for (const auto& [stream, progress] : streams_) merge(host_, progress.known);
}

}  // namespace gpusoak
