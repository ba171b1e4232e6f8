// The names of holds and a capsule's data belong to the cluster's users. They stay out of HTTP and of a vendor's
// bundle.
#pragma once

#include "daemon/ledger/history.h"
#include "daemon/report/report.h"

namespace gpusoak {

/// Every field stays.
Report without_private_values(Report report);
Incident without_private_values(Incident incident);
CardHistory without_private_values(CardHistory card);

}  // namespace gpusoak
