#include "daemon/supervisor/capsule_folder.h"

#include <fmt/core.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "capsules/format/capsule_file.h"
#include "daemon/support/exit.h"

namespace gpusoak {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostCapsules = 1000;
constexpr const char* kServiceUser = "gpusoak";

std::set<uid_t> trusted_users() {
  std::set<uid_t> users{0, geteuid()};
  if (const passwd* const service = getpwnam(kServiceUser)) users.insert(service->pw_uid);
  return users;
}

/// In a sticky folder above it, such as /tmp, others can add files but replace none.
void check_is_trusted(const fs::path& path, const std::set<uid_t>& users, bool is_above) {
  struct stat status {};
  const int found = lstat(path.c_str(), &status);
  const auto refuse = [&](const char* why) {
    throw UsageError(
        fmt::format("{} {}. A capsule is code, so gpusoak loads it only from a place that other users "
                    "can't change.",
                    path.string(), why));
  };
  if (found != 0) refuse("can't be examined");
  if (S_ISLNK(status.st_mode)) refuse("is a symbolic link; copy the file instead");
  if (!users.contains(status.st_uid)) refuse("belongs to another user; change that with chown");
  const bool is_sticky = is_above && (status.st_mode & S_ISVTX) != 0;
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) != 0 && !is_sticky)
    refuse("can be written by other users; change that with chmod go-w");
}

}  // namespace

CapsuleInfo read_capsule_info(const fs::path& file, bool simulated) try {
  const Capsule capsule = read_capsule(file);
  std::set<std::string> cards = Qualification(file, capsule, simulated).cards();
  const SubjectName subject = SubjectName::of_capsule(capsule.name(), !cards.empty());
  if (capsule.kind == Capsule::draft)
    throw UsageError(file.string() + " is a draft; give the folder above its own to gpusoak qualify or sweep");
  const auto varying = static_cast<uint32_t>(std::ranges::count(capsule.nodes, true, &CapsuleNode::varies));
  const StepInfo step{static_cast<uint32_t>(capsule.nodes.size()), varying, capsule.compared_share()};
  return {{subject, fs::absolute(file)},
          capsule.title,
          capsule.program,
          capsule.shape_text(),
          capsule.card,
          capsule.device_bytes(),
          std::move(cards),
          capsule.kind == Capsule::step ? std::optional(step) : std::nullopt};
} catch (const BadCapsule& error) {
  throw UsageError(error.what());
}

std::vector<CapsuleInfo> read_capsule_folder(const fs::path& folder, bool simulated) try {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    // macOS leaves a hidden ._NAME.capsule beside each file that it copies.
    const bool is_hidden = entry.path().filename().string().starts_with('.');
    if (entry.path().extension() == kCapsuleExtension && !is_hidden) files.push_back(entry.path());
    if (files.size() > kMostCapsules)
      throw UsageError(fmt::format("{} has over {} capsules", folder.string(), kMostCapsules));
  }
  if (files.empty()) throw UsageError(folder.string() + " has no capsules; gpusoak capture records them");
  std::ranges::sort(files);
  std::map<std::string, CapsuleInfo> by_name;
  for (const fs::path& file : files) {
    const CapsuleInfo info = read_capsule_info(file, simulated);
    // Of several copies, the one that has qualified on most cards counts, whatever they are called.
    CapsuleInfo& kept = by_name.try_emplace(info.name(), info).first->second;
    if (info.qualified_on.size() > kept.qualified_on.size()) kept = info;
  }
  std::vector<CapsuleInfo> capsules;
  capsules.reserve(by_name.size());
  for (const auto& [name, info] : by_name) capsules.push_back(info);
  return capsules;
} catch (const fs::filesystem_error& error) {
  throw UsageError(fmt::format("can't read {}: {}", error.path1().string(), error.code().message()));
}

void check_folder_is_trusted(const fs::path& folder) try {
  const std::set<uid_t> users = trusted_users();
  check_is_trusted(folder, users, false);
  for (fs::path above = folder; above.has_relative_path();) {
    above = above.parent_path();
    check_is_trusted(above, users, true);
  }
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder))
    check_is_trusted(entry.path(), users, false);
} catch (const fs::filesystem_error& error) {
  throw UsageError(fmt::format("can't read {}: {}", folder.string(), error.code().message()));
}

}  // namespace gpusoak
