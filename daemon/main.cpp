#include <csignal>
#include <cstdlib>

#include "daemon/cli/commands.h"
#include "daemon/cli/settings.h"
#include "daemon/monitor/sensor.h"
#include "daemon/support/log.h"
#include "daemon/worker/worker.h"

namespace gpusoak {
namespace {

ExitCode run(const Config& config) {
  log::set_tag(config.simulated(), config.injected());
  switch (config.command) {
    case Command::serve:
      return serve(config);
    case Command::burn_in:
    case Command::check:
      return burn_in(config);
    case Command::status:
      return show_status(config);
    case Command::history:
      return show_history(config);
    case Command::list:
      return list(config);
    case Command::clear:
      return clear_verdicts(config);
    case Command::pause:
      return pause_gpus(config);
    case Command::resume:
      return resume_gpus(config);
    case Command::reload:
      return reload(config);
    case Command::summarize:
      return summarize(config);
    case Command::sweep:
      return sweep(config);
    case Command::capture:
      return capture(config);
    case Command::qualify:
      return qualify(config);
    case Command::replay:
      return replay(config);
    case Command::export_incident:
      return config.bundle.empty() ? export_incident(config) : export_bundle(config);
    case Command::selftest:
      return selftest(config);
    case Command::worker:
      run_worker();
    case Command::monitor:
      run_monitor();
  }
  return ExitCode::internal;
}

ExitCode run_and_explain(const std::vector<std::string>& words) {
  const auto explain = [](const std::exception& error, ExitCode code) {
    log::write(log::Level::error, error.what());
    return code;
  };
  try {
    const std::optional<Config> config = parse_command_line(words);
    const ExitCode code = config ? run(*config) : ExitCode::pass;
    // A failed GPU matters more than a lost report.
    return std::ferror(stdout) != 0 && code != ExitCode::gpu_failed ? ExitCode::internal : code;
  } catch (const Refusal& refusal) {
    return explain(refusal, refusal.code());
  } catch (const DeviceError& error) {
    return explain(error, error.cause() == DeviceError::Cause::kernel ? ExitCode::gpu_failed : ExitCode::inconclusive);
  } catch (const UnsupportedJob& error) {
    return explain(error, ExitCode::inconclusive);
  } catch (const std::exception& error) {
    return explain(error, ExitCode::internal);
  }
}

}  // namespace
}  // namespace gpusoak

int main(int argc, char** argv) {
  // A closed pipe or a file size limit is an error to report, not a reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  const int code = static_cast<int>(gpusoak::run_and_explain({argv + std::min(argc, 1), argv + argc}));
  // An ordinary exit would wait for a log that nobody reads.
  const bool is_log_written = gpusoak::log::flush();
  if (!is_log_written) std::_Exit(code);
  return code;
}
