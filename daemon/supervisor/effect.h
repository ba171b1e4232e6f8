// What a command that changes the daemon is told in return.
#pragma once

#include "daemon/ledger/json.h"

namespace gpusoak {

struct Effect {
  std::string unsaved = {};  ///< why it may not last, if so
  bool free = true;          ///< of a pause: no worker is left on its GPUs
  std::vector<GpuIdentity> cleared = {};
};

BOOST_DESCRIBE_STRUCT(Effect, (), (unsaved, free, cleared))

}  // namespace gpusoak
