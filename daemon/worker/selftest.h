#pragma once

#include "daemon/worker/engine.h"

namespace gpusoak {

/// Plants each kind of data fault in each check, and sees whether the whole path to a confirmed mismatch catches it.
Selftest run_selftest(Engine& engine, const SelftestOrder& order, const Assignment& assignment,
                      const Listener& listener);

}  // namespace gpusoak
