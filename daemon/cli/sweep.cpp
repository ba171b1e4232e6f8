#include <fmt/core.h>

#include "daemon/cli/commands.h"
#include "daemon/cli/output.h"
#include "daemon/cli/workbench.h"
#include "daemon/report/sweep_report.h"
#include "daemon/support/files.h"
#include "daemon/support/text.h"

namespace gpusoak {
namespace {

/// Nothing if the command line means capsules or a program.
std::optional<SubjectName> named_subject(const Config& config) {
  if (config.arguments.empty() == config.program.empty())
    throw UsageError("sweep needs either a KERNEL or a capsule, or -- PROGRAM ARGS...");
  if (config.program.size() > 1) return std::nullopt;
  const std::string& word = config.arguments.empty() ? config.program.front() : config.arguments.front();
  std::vector<std::string> valid;
  for (const SubjectName& name : all_subjects()) {
    valid.push_back(name.text());
    if (valid.back() != word) continue;
    if (config.simulated() && name.is_reproducer())
      throw UsageError("simulated GPUs run no reproducers: a simulated race's rate would be invented");
    return name;
  }
  if (!config.program.empty() || is_path(word)) return std::nullopt;
  throw UsageError(unknown_name("kernel", word, valid));
}

}  // namespace

ExitCode sweep(const Config& config) {
  const std::optional<SubjectName> named = named_subject(config);
  check_output_files(config);
  if (!named) return sweep_capsules(config);
  const SubjectName& name = *named;
  Workbench bench(config);
  try {
    const SweepReport report{bench.heading(), name, bench.run<Sweep>(Experiment{SweepOrder{name, config.trials}})};
    print(config, sweep_json(report), sweep_text(report));
    const bool written = write_output(config.html, sweep_page(report));
    if (name.is_check() && report.sweep.total().failures > 0) return ExitCode::gpu_failed;
    return written ? ExitCode::pass : ExitCode::internal;
  } catch (const DeviceError& error) {
    if (name.is_check() || error.cause() != DeviceError::Cause::kernel) throw;
    Json document = bench.heading();
    document.update({{"subject", name.text()}, {"crashed", error.what()}});
    print(config, document, fmt::format("{} crashed, which ends the sweep: {}\n", name.text(), error.what()));
    return ExitCode::pass;
  }
}

}  // namespace gpusoak
