#include "daemon/monitor/kernel_log.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <regex>

namespace gpusoak {
namespace {

unsigned from_hex(const std::string& digits) { return static_cast<unsigned>(std::stoul(digits, nullptr, 16)); }

}  // namespace

KernelLog::KernelLog(const std::filesystem::path& file) : log_(open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {}

std::vector<LoggedXid> KernelLog::take(const std::string& pci) {
  static const std::regex address("([0-9A-Fa-f]{1,8}):([0-9A-Fa-f]{2}):([0-9A-Fa-f]{2})[.].");
  read_on();
  std::smatch parts;
  std::regex_match(pci, parts, address);
  if (parts.empty()) return {};
  std::vector<LoggedXid> own;
  for (const auto& [number, xid] :
       std::exchange(xids_[{from_hex(parts[1]), from_hex(parts[2]), from_hex(parts[3])}], {}))
    own.push_back(xid);
  std::ranges::sort(own, {}, &LoggedXid::sequence);
  return own;
}

void KernelLog::read_on() {
  // The kernel gives one whole record for each read, and refuses a buffer that is too small for it.
  std::array<char, 8192> record{};
  for (;;) {
    const ssize_t size = read(log_.get(), record.data(), record.size());
    // The next record has been overwritten, and the read after this one goes on with the oldest that is left.
    if (size < 0 && errno == EPIPE) continue;
    if (size <= 0) return;
    for (const char letter : std::string_view(record.data(), static_cast<size_t>(size))) {
      if (letter == '\n') {
        take_line(std::exchange(unfinished_line_, {}));
      } else {
        unfinished_line_ += letter;
      }
    }
  }
}

/// "4,1021,5316812345,-;NVRM: Xid (PCI:0000:9b:00): 119, ...": the priority, the sequence and the microseconds since
/// the boot come first. What a program has written to the log has a priority of 8 or more.
void KernelLog::take_line(const std::string& line) {
  static const std::regex xid(
      "[0-7],([0-9]{1,18}),([0-9]{1,18}),[^;]*;NVRM: Xid [(]PCI:([0-9a-f]{1,8}):([0-9a-f]{2}):([0-9a-f]{2})[^)]*[)]: "
      "([0-9]{1,6}),");
  static const std::regex load("[0-7],[^;]*;NVRM: loading NVIDIA ");
  if (line.find(";NVRM: ") == std::string::npos) return;
  constexpr auto kAtItsStart = std::regex_constants::match_continuous;
  if (std::regex_search(line, load, kAtItsStart)) {
    for (auto& [slot, earlier] : xids_) {
      for (auto& [number, each] : earlier) each.is_of_an_earlier_driver = true;
    }
  }
  std::smatch found;
  std::regex_search(line, found, xid, kAtItsStart);
  if (found.empty()) return;
  const auto uptime = std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch());
  const auto number = static_cast<uint32_t>(std::stoul(found[6]));
  xids_[{from_hex(found[3]), from_hex(found[4]), from_hex(found[5])}][number] = {
      number, std::stoull(found[1]), unix_now() - uptime.count() + std::stod(found[2]) / 1e6};
}

}  // namespace gpusoak
