// The Xids in the kernel's log. NVML tells only of those that come while somebody listens.
#pragma once

#include "daemon/protocol/messages.h"
#include "daemon/support/files.h"

namespace gpusoak {

class KernelLog {
 public:
  /// A log that can't be opened has no Xids.
  explicit KernelLog(const std::filesystem::path& file);

  /// The card's Xids since it was last asked about, or else since the log began. `pci` is NVML's name of its slot.
  std::vector<LoggedXid> take(const std::string& pci);

 private:
  using Slot = std::tuple<unsigned, unsigned, unsigned>;  ///< domain, bus and device

  void read_on();
  void take_line(const std::string& line);

  FileDescriptor log_;
  std::string unfinished_line_;
  /// Of each number, the latest. That bounds them, however long a card keeps raising them.
  std::map<Slot, std::map<uint32_t, LoggedXid>> xids_;
};

}  // namespace gpusoak
