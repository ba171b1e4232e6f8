#include "daemon/support/files.h"

#include <fmt/core.h>
#include <sys/syscall.h>

#include <array>
#include <cstring>
#include <fstream>

#include "daemon/support/exit.h"

namespace gpusoak {

std::string read_file(const std::filesystem::path& path, size_t limit) {
  std::ifstream file(path, std::ios::binary);
  std::string content;
  for (std::array<char, 65536> block{}; file && content.size() <= limit;) {
    file.read(block.data(), block.size());
    content.append(block.data(), static_cast<size_t>(file.gcount()));
  }
  if (content.size() > limit) throw UsageError(fmt::format("{} is larger than {} KiB", path.string(), limit >> 10));
  if (!file.eof()) throw UsageError(fmt::format("can't read {}: {}", path.string(), std::strerror(errno)));
  return content;
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  if (!file) throw std::system_error(errno, std::generic_category(), "can't write " + path.string());
}

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "gpusoak-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error(errno, std::generic_category(), "can't make " + name);
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code stays;
  std::filesystem::remove_all(path_, stays);
}

std::string boot_id() { return read_file("/proc/sys/kernel/random/boot_id", 100); }

std::string host_name() {
  char name[256] = {};
  gethostname(name, sizeof name - 1);
  return name;
}

void replace_file(const std::filesystem::path& path, std::string_view content) {
  const std::filesystem::path draft = fmt::format("{}.{}.draft", path.string(), syscall(SYS_gettid));
  try {
    write_file(draft, content);
    std::filesystem::rename(draft, path);
  } catch (const std::system_error&) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace gpusoak
