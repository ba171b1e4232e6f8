// Notices when a container loses its GPUs, as after `systemctl daemon-reload` under NVIDIA's legacy runtime. The device
// files are still there, but the container's cgroup denies them, and only a new container gets them back. The same
// goes for one that started without them, as when NVIDIA's NRI plugin wasn't up yet after a reboot.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

namespace gpusoak {

class DeviceAccess {
 public:
  /// Remembers the GPUs' device files that this process may use now. Nothing is opened, so a sick driver can't block
  /// it.
  DeviceAccess();

  /// What only a new container would mend.
  std::optional<std::string> trouble() const;

 private:
  std::vector<std::filesystem::path> allowed_;
};

}  // namespace gpusoak
