// Where to look for a library of NVIDIA's, whose installers often don't tell the loader.
#pragma once

#include <glob.h>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace gpusoak {

/// What to give dlopen, in order. `path` is the user's file, a folder that has it, or empty to search: first as the
/// loader does, and then in the folders that match the patterns, those with higher version numbers first.
inline std::vector<std::string> library_candidates(const std::string& path, std::span<const std::string> names,
                                                   std::span<const char* const> folder_patterns) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (!path.empty() && !fs::is_directory(path, ignored)) return {fs::absolute(path)};
  std::vector<std::string> files;
  if (!path.empty()) {
    for (const std::string& name : names) {
      if (const fs::path file = fs::absolute(path) / name; fs::exists(file, ignored)) files.push_back(file);
    }
    return files;
  }
  files.assign(names.begin(), names.end());
  for (const char* pattern : folder_patterns) {
    for (const std::string& name : names) {
      glob_t found{};
      glob((fs::path(pattern) / name).c_str(), 0, nullptr, &found);
      for (size_t index = found.gl_pathc; index > 0; --index) files.emplace_back(found.gl_pathv[index - 1]);
      globfree(&found);
    }
  }
  return files;
}

}  // namespace gpusoak
