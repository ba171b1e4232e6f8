// What `gpusoak capture` and its library inside the program tell each other. The order is in the program's environment.
// The library appends a line of JSON to the journal for each thing that happens, from any number of processes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gpusoak {

constexpr const char* kCaptureVariable = "GPUSOAK_CAPTURE";

/// What begins and ends the step that is to be recorded.
struct StepChoice {
  enum Kind { none, graph, profiler, nvtx, launches };
  Kind kind = none;
  std::string range_name = {};
  uint64_t first_launch = 0;  ///< counted from 1
  uint64_t last_launch = 0;
};

struct CaptureOrder {
  std::string folder = {};
  std::string journal = {};
  std::vector<std::string> patterns = {};  ///< none for every kernel
  uint32_t launch = 1;                     ///< which one of each kernel and shape, or which step
  StepChoice step = {};
  uint64_t most_bytes = 0;  ///< 0 for the default
  uint32_t stop_after = 0;  ///< this many capsules; 0 for never
  std::string cupti = {};

  uint64_t size_limit() const;
  std::string encode() const;
  static CaptureOrder decode(const std::string& text);
};

struct CaptureEvent {
  enum Kind { recorded, drafted, skipped, failed };
  Kind kind = recorded;
  std::string title = {};
  std::string launch = {};
  std::string text = {};  ///< the capsule's file, or why there is none
};

/// Why something is skipped that needs more memory than this.
std::string over_size_limit(uint64_t most_bytes);
void append_to_journal(const std::string& journal, const CaptureEvent& event);
std::vector<CaptureEvent> read_journal(const std::string& journal);
/// Whether the order's journal has the capsules after which the program is to end.
bool has_enough(const CaptureOrder& order);

}  // namespace gpusoak
