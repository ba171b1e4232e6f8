// Where state, goldens and sockets live.
#pragma once

#include "daemon/report/report.h"
#include "daemon/supervisor/config.h"
#include "daemon/support/files.h"

namespace gpusoak {

struct Places {
  std::filesystem::path state_dir;
  std::filesystem::path state_file;
  std::filesystem::path cache_dir;
  bool rehearsal = false;  ///< a simulated or injected run without --state-dir, which starts from nothing each time
};

Places places_for(const Config& config);
/// The folders in which this command looks for a daemon, in order.
std::vector<std::filesystem::path> daemon_dirs(const Config& config);
/// The state files that exist in those folders: the one that the flags mean first.
std::vector<std::filesystem::path> existing_state_files(const Config& config);
/// The flags with which another command finds this one's state, quoted for a shell and each after a space.
std::string state_flags(const Config& config);
std::filesystem::path rehearsal_dir();
/// By its name, which says `injected` of real GPUs only.
Mode mode_of_state(const std::filesystem::path& file);

/// Creates the folder, and holds it for as long as the result lives. Nothing if another process keeps it.
std::optional<FileDescriptor> lock_state_dir(const std::filesystem::path& directory,
                                             std::chrono::milliseconds patience);

}  // namespace gpusoak
