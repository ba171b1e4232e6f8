#pragma once

#include "daemon/protocol/experiments.h"

namespace gpusoak {

/// For selftest: plants each kind of data fault in a crossing from the first card to itself.
Scores score_link_check(Links& links, LinkCheck check, uint64_t seed);

}  // namespace gpusoak
