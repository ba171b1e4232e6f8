#include "daemon/support/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstring>
#include <fstream>
#include <thread>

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

bool is_path(const std::string& argument) {
  return argument.find_first_of("./") != std::string::npos || std::filesystem::exists(argument);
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

FileDescriptor open_or_make(const std::filesystem::path& path) {
  constexpr int kFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  FileDescriptor made(open(path.c_str(), kFlags | O_CREAT | O_EXCL, 0644));
  if (made.get() < 0) return errno == EEXIST ? FileDescriptor(open(path.c_str(), kFlags)) : std::move(made);
  // Root may have made it, under any umask, for the service to read.
  fchmod(made.get(), 0644);
  return made;
}

bool lock_within(const FileDescriptor& file, int mode, std::chrono::milliseconds patience) {
  constexpr std::chrono::milliseconds kRetry{2};
  for (;; patience -= kRetry) {
    const int outcome = flock(file.get(), mode | LOCK_NB);
    if (outcome == 0 || errno != EWOULDBLOCK) return true;
    if (patience < kRetry) return false;
    std::this_thread::sleep_for(kRetry);
  }
}

}  // namespace gpusoak
