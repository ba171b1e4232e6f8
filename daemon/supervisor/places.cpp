#include "daemon/supervisor/places.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <cstring>

#include "daemon/support/exit.h"

namespace gpusoak {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSystemState = "/var/lib/gpusoak";
constexpr const char* kSystemCache = "/var/cache/gpusoak";

bool can_write(const fs::path& directory) {
  const bool exists = access(directory.c_str(), F_OK) == 0;
  return access((exists ? directory : directory.parent_path()).c_str(), W_OK) == 0;
}

fs::path user_dir(const char* variable, const char* under_home) {
  if (const char* const set = std::getenv(variable); set != nullptr && *set == '/') return fs::path(set) / "gpusoak";
  const char* const home = std::getenv("HOME");
  return (home != nullptr ? fs::path(home) : fs::current_path()) / under_home / "gpusoak";
}

fs::path user_state_dir() { return user_dir("XDG_STATE_HOME", ".local/state"); }

const char* state_file_name(const Config& config) {
  if (config.simulated()) return "simulated.db";
  return config.injected() ? "injected.db" : "state.db";
}

}  // namespace

fs::path rehearsal_dir() { return user_state_dir() / "rehearsal"; }

std::string state_flags(const Config& config) {
  std::string simulate = config.simulated() ? " --simulate " + std::to_string(config.simulate) : "";
  if (!config.profile.empty()) simulate += ":" + config.profile;
  const bool is_hidden_rehearsal = config.state_dir.empty() && config.injected() && !config.simulated();
  const std::string folder = is_hidden_rehearsal ? rehearsal_dir() : config.state_dir;
  if (folder.empty()) return simulate;
  return simulate + " --state-dir " + shell_word(folder);
}

Mode mode_of_state(const fs::path& file) {
  return {file.filename() == "simulated.db", file.filename() == "injected.db"};
}

Places places_for(const Config& config) {
  const auto all_in = [&](const fs::path& directory, bool rehearsal) {
    return Places{directory, directory / state_file_name(config), directory / "cache", rehearsal};
  };
  if (!config.state_dir.empty()) return all_in(config.state_dir, false);
  if (config.simulated() || config.injected()) return all_in(rehearsal_dir(), true);
  Places places = all_in(can_write(kSystemState) ? kSystemState : user_state_dir(), false);
  places.cache_dir = can_write(kSystemCache) ? kSystemCache : user_dir("XDG_CACHE_HOME", ".cache");
  return places;
}

std::vector<fs::path> daemon_dirs(const Config& config) {
  std::vector<fs::path> directories{places_for(config).state_dir};
  if (directories.front() == user_state_dir() && config.state_dir.empty()) directories.emplace_back(kSystemState);
  return directories;
}

std::vector<fs::path> existing_state_files(const Config& config) {
  std::vector<fs::path> files{places_for(config).state_file};
  for (const fs::path& directory : daemon_dirs(config)) {
    for (const char* name : {"state.db", "injected.db", "simulated.db"}) {
      const bool allowed = !config.simulated() && !config.injected();
      if (allowed && std::ranges::count(files, directory / name) == 0) files.push_back(directory / name);
    }
  }
  std::erase_if(files, [](const fs::path& file) { return access(file.c_str(), F_OK) != 0; });
  return files;
}

std::optional<FileDescriptor> lock_state_dir(const fs::path& directory, std::chrono::milliseconds patience) {
  std::error_code error;
  fs::create_directories(directory, error);
  // The folder itself is locked, which works on a full disk too.
  FileDescriptor lock(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (lock.get() < 0) {
    throw UsageError(fmt::format("can't use {} for state: {}; choose another --state-dir", directory.string(),
                                 error ? error.message() : std::strerror(errno)));
  }
  if (!lock_within(lock, LOCK_EX, patience)) return std::nullopt;
  return lock;
}

}  // namespace gpusoak
