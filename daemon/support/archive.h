#pragma once

#include <map>
#include <string>

namespace gpusoak {

/// A .tar.gz of one folder with these files, by their paths within it. It runs tar, and throws std::runtime_error.
std::string make_archive(const std::string& folder, const std::map<std::string, std::string>& files);

}  // namespace gpusoak
