// capture: the program keeps its output and its exit status, so the listing goes to stderr.
#include <fmt/core.h>

#include "daemon/cli/commands.h"
#include "daemon/cli/output.h"
#include "daemon/cli/recording_run.h"
#include "daemon/support/terminal.h"

namespace gpusoak {
namespace {

Json listing_json(const RecordingRun& run) {
  Json out = {{"format", 1}, {"status", run.status}};
  out["recorded"] = out["skipped"] = out["problems"] = Json::array();
  for (const auto& [kind, title, launch, text] : run.events) {
    if (kind == CaptureEvent::recorded)
      out["recorded"].push_back({{"title", title}, {"launch", launch}, {"file", text}});
    if (kind == CaptureEvent::skipped)
      out["skipped"].push_back({{"title", title}, {"launch", launch}, {"reason", text}});
    if (kind == CaptureEvent::failed) out["problems"].push_back(text);
  }
  return out;
}

std::string listing_text(const RecordingRun& run, const std::string& folder) {
  const std::vector<CaptureEvent> recorded = run.all(CaptureEvent::recorded);
  if (recorded.empty()) return run.remarks();
  Rows rows{{"Capsule", "Shape"}};
  for (const CaptureEvent& event : recorded)
    rows.push_back({std::filesystem::path(event.text).stem().string(), event.launch});
  return table_text(rows) + run.remarks() + wrapped(fmt::format("Recorded {} capsules in {}", recorded.size(), folder));
}

}  // namespace

ExitCode capture(const Config& config) {
  const std::string& folder = config.capture.folder;
  if (folder.empty() || config.program.empty()) throw UsageError("capture needs --output DIR -- PROGRAM ARGS...");
  const RecordingRun run =
      record_program(config, folder, config.json ? ProgramOutput::to_stderr : ProgramOutput::untouched);
  if (config.json) {
    print(config, listing_json(run), "");
  } else {
    std::fputs(listing_text(run, folder).c_str(), stderr);
  }
  const bool lacks_step = config.capture.step.kind != StepChoice::none && run.all(CaptureEvent::recorded).empty();
  if (run.status == 0 && (lacks_step || !run.all(CaptureEvent::failed).empty())) return ExitCode::inconclusive;
  return static_cast<ExitCode>(run.status);
}

}  // namespace gpusoak
