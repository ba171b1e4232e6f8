#pragma once

#include "daemon/supervisor/config.h"
#include "daemon/support/exit.h"

namespace gpusoak {

ExitCode serve(const Config& config);
/// And `check`.
ExitCode burn_in(const Config& config);
ExitCode show_status(const Config& config);
ExitCode show_history(const Config& config);
ExitCode clear_verdicts(const Config& config);
ExitCode pause_gpus(const Config& config);
ExitCode resume_gpus(const Config& config);
ExitCode reload(const Config& config);
ExitCode summarize(const Config& config);
ExitCode list(const Config& config);
ExitCode sweep(const Config& config);
/// For capsules, or a program.
ExitCode sweep_capsules(const Config& config);
ExitCode capture(const Config& config);
ExitCode qualify(const Config& config);
ExitCode replay(const Config& config);
ExitCode export_incident(const Config& config);
ExitCode export_bundle(const Config& config);
ExitCode selftest(const Config& config);

}  // namespace gpusoak
