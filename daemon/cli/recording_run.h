// Runs somebody's program with the capture library in it.
#pragma once

#include "daemon/supervisor/config.h"

namespace gpusoak {

struct RecordingRun {
  int status = 0;  ///< as a shell gives it
  std::vector<CaptureEvent> events = {};

  std::vector<CaptureEvent> all(CaptureEvent::Kind kind) const;
  /// What was skipped and why, and what kept the library from its work.
  std::string remarks() const;
};

enum class ProgramOutput { untouched, to_stderr };

/// Makes the folder, and returns when the program has ended and its drafts have become capsules. Throws UsageError if
/// it can't be started.
RecordingRun record_program(const Config& config, const std::filesystem::path& folder, ProgramOutput output);

}  // namespace gpusoak
