// The parts of a report that the table and the page word alike.
#pragma once

#include "daemon/ledger/json.h"

namespace gpusoak {

using Rows = std::vector<std::vector<std::string>>;

/// A heading, then one row per GPU.
Rows overview_rows(const Json& report);
/// A matrix of peer_copy's bandwidths in GB/s, or if that wasn't selected, peer_access's. Empty without a tested pair.
Rows link_rows(const Json& report);
/// What an operator needs to know about a GPU beyond its row: why, where, and what to run next.
std::vector<std::string> remarks_on(const Json& gpu);
/// What the run leaves open.
std::vector<std::string> limits_of(const Json& report);

/// "1 in 12.3G"
std::string one_in_text(double rate);
std::vector<std::string> texts(const Json& array);

}  // namespace gpusoak
