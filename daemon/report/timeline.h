// The part of each card's timeline that is on disk.
#pragma once

#include <filesystem>

#include "daemon/report/report.h"

namespace gpusoak {

using Timelines = std::map<std::string, Timeline>;  ///< by UUID

/// Of the last day, or back to the start of a suspect period, for 30 days at most. It waits for the disk, and gives
/// nothing and a warning if that fails.
Timelines read_timelines(const std::filesystem::path& state_file, UnixTime now);
void add_timelines(Report& report, const Timelines& stored);

}  // namespace gpusoak
