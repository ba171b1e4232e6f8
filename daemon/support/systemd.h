#pragma once

#include <string_view>

namespace gpusoak {

/// Sends a message such as "READY=1" to systemd, if it started this process. This is the protocol of sd_notify(3),
/// which systemd keeps stable so that a program needn't depend on libsystemd.
void notify_systemd(std::string_view message);

}  // namespace gpusoak
