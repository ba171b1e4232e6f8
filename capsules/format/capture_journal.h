// What `gpusoak capture` and its library inside the program tell each other. The order is in the program's environment.
// The library appends a line of JSON to the journal for each thing that happens, from any number of processes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gpusoak {

constexpr const char* kCaptureVariable = "GPUSOAK_CAPTURE";

struct CaptureOrder {
  std::string folder = {};
  std::string journal = {};
  std::vector<std::string> patterns = {};  ///< none for every kernel
  uint32_t launch = 1;                     ///< which one of each kernel and shape
  uint64_t most_bytes = uint64_t{4} << 30;
  std::string cupti = {};

  std::string encode() const;
  static CaptureOrder decode(const std::string& text);
};

struct CaptureEvent {
  enum Kind { recorded, skipped, failed };
  Kind kind = recorded;
  std::string title = {};
  std::string launch = {};
  std::string text = {};  ///< the capsule's file, or why there is none
};

void append_to_journal(const std::string& journal, const CaptureEvent& event);
std::vector<CaptureEvent> read_journal(const std::string& journal);

}  // namespace gpusoak
