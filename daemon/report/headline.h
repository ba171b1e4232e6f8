// A report's verdict in one line, which schedulers show as the reason for a drained node.
#pragma once

#include "daemon/report/report.h"
#include "daemon/support/terminal.h"

namespace gpusoak {

Tone tone_of(Verdict verdict);
/// A pass with a warning is doubtful.
Tone tone_of(const GpuReport& gpu);
Tone tone_of(const Report& report);
/// "PASS", or "FAIL [INJECTED]".
std::string verdict_word(Verdict verdict, const Mode& mode);
/// At most 80 characters.
std::string headline(const Report& report);
/// "DRAIN: GPU 1: needs_reset", of the GPUs that are unfit for jobs. Empty if none is.
std::string drain_line(const Report& report);
/// 0,2,4-7
std::string indices_text(const std::vector<int>& indices);

}  // namespace gpusoak
