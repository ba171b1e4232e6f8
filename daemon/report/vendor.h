// A report as the vendor gets it.
#pragma once

#include "daemon/report/report.h"

namespace gpusoak {

/// It keeps the wanted cards and the other ends of their corrupt links. The operator's steps give way to those that
/// repeat each fault, and nothing of the cluster's users stays. No UUID means all cards.
Report for_vendor(Report report, std::set<std::string> uuids);
/// Where the bundle has it. Nothing if its id isn't fit for a file's name.
std::optional<std::string> file_in_bundle(const Incident& incident);

}  // namespace gpusoak
