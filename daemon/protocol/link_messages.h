// What the link worker is told, and what it answers. messages.h has the order in which these come.
#pragma once

#include "daemon/ledger/incident.h"
#include "kernels/links/links.h"

namespace gpusoak {

struct LinkInjection {
  LinkCheck check = LinkCheck::peer_copy;
  Pair pair = {};
  Fault fault = {};
};

struct LinkOrder {
  std::vector<std::string> uuids = {};  ///< a Pair means places in this list
  std::vector<LinkCheck> checks = {};
  bool loopback = false;                     ///< each card is paired with itself too
  bool hot = false;                          ///< kernels that draw power run while all pairs do
  std::vector<SimulatedGpu> simulated = {};  ///< one for each card, or none
  std::vector<LinkInjection> injections = {};
};

/// Every ordered pair that the order asks for.
inline std::vector<Pair> pairs_of(const LinkOrder& order) {
  std::vector<Pair> pairs;
  for (uint32_t from = 0; from < order.uuids.size(); ++from) {
    for (uint32_t to = 0; to < order.uuids.size(); ++to) {
      if (from != to || order.loopback) pairs.push_back({from, to});
    }
  }
  return pairs;
}

BOOST_DEFINE_ENUM_CLASS(PeerAccess, unknown, none, broken, works)

struct Connection {
  Pair pair = {};
  PeerAccess access = PeerAccess::unknown;
  std::string error = {};  ///< why it is broken
};

struct Topology {
  std::vector<Connection> pairs = {};
};

/// The pairs of the batch that is about to be announced.
struct Underway {
  std::vector<Pair> pairs = {};
};

struct PairResult {
  Pair pair = {};
  Tally tally = {};
  uint32_t planted = 0;
  double bytes_per_second = 0;               ///< 0 unless the pair was timed
  std::optional<WrongWord> wrong_word = {};  ///< the host has confirmed it
};

struct Crossed {
  LinkCheck check = LinkCheck::peer_copy;
  std::string seed = {};
  double seconds = 0;
  std::vector<PairResult> pairs = {};
};

/// Every pair that works has run each check, alone and beside the others.
struct LinkPassDone {};

}  // namespace gpusoak
