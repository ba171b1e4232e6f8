// The batches of one pass over the links: each pair alone for its bandwidth, then all at once for stress.
#pragma once

#include "daemon/protocol/link_messages.h"

namespace gpusoak {

struct LinkStep {
  LinkCheck check = LinkCheck::peer_copy;
  std::vector<Pair> pairs = {};
  std::chrono::microseconds time = {};
  bool together = false;
};

/// `pass` counts from 0. The first is short, since a verdict waits for it.
std::vector<LinkStep> plan_link_pass(const LinkOrder& order, std::span<const Pair> working, uint32_t pass);

}  // namespace gpusoak
