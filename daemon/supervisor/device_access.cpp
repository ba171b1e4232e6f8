#include "daemon/supervisor/device_access.h"

#include <unistd.h>

#include <cerrno>

namespace gpusoak {
namespace {

int error_of_using(const std::filesystem::path& file) { return access(file.c_str(), R_OK | W_OK) == 0 ? 0 : errno; }

/// Listing this folder asks nothing of the driver.
bool node_has_gpus() {
  std::error_code has_no_driver;
  return std::filesystem::directory_iterator("/proc/driver/nvidia/gpus", has_no_driver) !=
         std::filesystem::directory_iterator();
}

}  // namespace

DeviceAccess::DeviceAccess() {
  std::error_code has_none;
  for (const auto& file : std::filesystem::directory_iterator("/dev", has_none)) {
    if (file.path().filename().string().starts_with("nvidia") && error_of_using(file) == 0) allowed_.push_back(file);
  }
}

std::optional<std::string> DeviceAccess::trouble() const {
  if (allowed_.empty() && error_of_using("/dev/nvidiactl") == ENOENT && node_has_gpus())
    return "the node has GPUs, and this process was given none";
  for (const std::filesystem::path& file : allowed_) {
    // A file that is gone means a lost card or an unloaded driver, which a restart wouldn't mend.
    const int error = error_of_using(file);
    if (error == EPERM || error == EACCES) return "this process may no longer use " + file.string();
  }
  return std::nullopt;
}

}  // namespace gpusoak
