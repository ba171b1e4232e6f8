#include "daemon/support/archive.h"

#include <spawn.h>
#include <sys/wait.h>

#include <system_error>
#include <vector>

#include "daemon/support/files.h"

namespace gpusoak {
namespace {

namespace fs = std::filesystem;

constexpr size_t kArchiveLimit = 1 << 30;

void run(std::vector<std::string> words) {
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, words.front().c_str(), nullptr, nullptr, arguments.data(), environ);
  if (error != 0) throw std::system_error(error, std::generic_category(), "can't run " + words.front());
  int status = 0;
  const pid_t ended = waitpid(pid, &status, 0);
  if (ended != pid || status != 0) throw std::runtime_error(words.front() + " failed");
}

}  // namespace

std::string make_archive(const std::string& folder, const std::map<std::string, std::string>& files) {
  const ScratchFolder scratch;
  for (const auto& [name, content] : files) {
    const fs::path path = scratch.path() / folder / name;
    fs::create_directories(path.parent_path());
    write_file(path, content);
  }
  const fs::path archive = scratch.path() / "archive";
  run({"tar", "-czf", archive, "-C", scratch.path(), folder});
  return read_file(archive, kArchiveLimit);
}

}  // namespace gpusoak
