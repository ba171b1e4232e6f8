#pragma once

#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace gpusoak {

/// Throws a UsageError that names the file, if it can't be read or is larger than the limit.
std::string read_file(const std::filesystem::path& path, size_t limit);
/// Throws std::system_error.
void write_file(const std::filesystem::path& path, std::string_view content);
/// The same, but readers see the old file or the whole new one.
void replace_file(const std::filesystem::path& path, std::string_view content);

/// Whether an argument that could also be a name means a file.
bool is_path(const std::string& argument);

/// Changes when the machine boots.
std::string boot_id();
std::string host_name();

/// A new folder that only this user can enter. It goes with all that is in it.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

class FileDescriptor {
 public:
  explicit FileDescriptor(int descriptor = -1) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept : descriptor_(other.release()) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~FileDescriptor() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }

 private:
  int descriptor_;
};

/// For reading. A new file is empty, and anyone may read it. The descriptor is negative if that fails.
FileDescriptor open_or_make(const std::filesystem::path& path);
/// With flock(). Returns false if another process keeps the lock for that long.
bool lock_within(const FileDescriptor& file, int mode, std::chrono::milliseconds patience);

}  // namespace gpusoak
