// The capsules of a folder, as far as they are known without their contents.
#pragma once

#include <filesystem>
#include <set>

#include "capsules/format/capsule.h"
#include "daemon/protocol/capsule_messages.h"

namespace gpusoak {

struct StepInfo {
  uint32_t nodes = 0;
  uint32_t varying_nodes = 0;
  double compared_share = 0;  ///< of its time
};

struct CapsuleInfo {
  CapsuleTask task = {};
  std::string title = {};
  std::string program = {};
  std::string shape = {};
  RecordingCard card = {};
  uint64_t device_bytes = 0;
  std::set<std::string> qualified_on = {};  ///< by UUID
  std::optional<StepInfo> step = {};

  const std::string& name() const { return task.subject.kernel(); }
};

/// These throw a UsageError that names the file at fault.
CapsuleInfo read_capsule_info(const std::filesystem::path& file, bool simulated);
/// By name. There is at least one.
std::vector<CapsuleInfo> read_capsule_folder(const std::filesystem::path& folder, bool simulated);
/// A capsule is code. Only root, this user and the service's user may be able to change the folder or what is in it.
/// Its path must be canonical.
void check_folder_is_trusted(const std::filesystem::path& folder);

}  // namespace gpusoak
