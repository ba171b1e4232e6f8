#include "daemon/supervisor/device_access.h"

#include <unistd.h>

#include <cerrno>

namespace gpusoak {
namespace {

int error_of_using(const std::filesystem::path& file) { return access(file.c_str(), R_OK | W_OK) == 0 ? 0 : errno; }

}  // namespace

DeviceAccess::DeviceAccess() {
  std::error_code has_none;
  for (const auto& file : std::filesystem::directory_iterator("/dev", has_none)) {
    if (file.path().filename().string().starts_with("nvidia") && error_of_using(file) == 0) allowed_.push_back(file);
  }
}

std::optional<std::filesystem::path> DeviceAccess::first_denied() const {
  for (const std::filesystem::path& file : allowed_) {
    // A file that is gone means a lost card or an unloaded driver, which a restart wouldn't mend.
    const int error = error_of_using(file);
    if (error == EPERM || error == EACCES) return file;
  }
  return std::nullopt;
}

}  // namespace gpusoak
