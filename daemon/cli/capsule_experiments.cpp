// The sweep of capsules, and qualify. Each capsule gets a worker of its own, so one that crashes or hangs spoils no
// other.
#include <fmt/core.h>

#include "capsules/format/capsule_file.h"
#include "capsules/nvidia/source_lines.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/output.h"
#include "daemon/cli/recording_run.h"
#include "daemon/cli/workbench.h"
#include "daemon/report/capsule_report.h"
#include "daemon/support/files.h"
#include "daemon/support/log.h"
#include "daemon/support/terminal.h"

namespace gpusoak {
namespace {

namespace fs = std::filesystem;

std::vector<CapsuleInfo> capsules_at(const fs::path& path, const Config& config) {
  if (fs::is_directory(path)) return read_capsule_folder(path, config.simulated());
  return {read_capsule_info(path, config.simulated())};
}

std::vector<CapsuleInfo> capsules_of_program(const Config& config, const fs::path& folder) {
  const RecordingRun run = record_program(config, folder, ProgramOutput::to_stderr);
  std::fputs(run.remarks().c_str(), stderr);
  if (run.status != 0) log::warning("{} ended with status {}", config.program.front(), run.status);
  std::vector<CapsuleInfo> capsules;
  for (const CaptureEvent& event : run.all(CaptureEvent::recorded))
    capsules.push_back(read_capsule_info(event.text, config.simulated()));
  if (capsules.empty()) throw Refusal(ExitCode::inconclusive, "there is no kernel to sweep");
  return capsules;
}

CapsuleIdentity identity_of(const CapsuleInfo& capsule) {
  return {capsule.name(), capsule.title, capsule.launch.text(), capsule.task.file};
}

SweptCapsule unswept(const CapsuleInfo& capsule, CapsuleOutcome outcome, const std::string& why) {
  return {.identity = identity_of(capsule), .outcome = outcome, .why_unswept = why};
}

SweptCapsule try_sweep(Workbench& bench, const Config& config, const CapsuleInfo& capsule) try {
  const CapsuleTask task{{capsule.name()}, capsule.task.file};
  const Message answer =
      bench.run(CapsuleSweepOrder{task, config.trials, config.command == Command::qualify, config.sanitizer});
  if (const auto* skipped = std::get_if<CapsuleSkipped>(&answer))
    return unswept(capsule, CapsuleOutcome::not_run, skipped->text);
  const auto& sweep = std::get<CapsuleSweep>(answer);
  return {identity_of(capsule), outcome_of(sweep), sweep};
} catch (const WorkerLost& error) {
  return unswept(capsule, CapsuleOutcome::crashed, error.what());
} catch (const DeviceError& error) {
  if (error.cause() != DeviceError::Cause::kernel) throw;
  return unswept(capsule, CapsuleOutcome::crashed, error.what());
}

SourceLines lines_of(const SweptCapsule& swept, const Config& config) {
  if (swept.sweep.instructions.empty()) return {};
  const Capsule capsule = read_capsule(swept.identity.file);
  const Bytes code = read_code(swept.identity.file, capsule);
  return source_lines(code, capsule.symbol, swept.sweep.instructions, config.capture.cupti);
}

struct Ruling {
  enum Kind { qualified, refused, undecided };
  Kind kind;
  std::string why = {};
};

Ruling rule_on(const SweptCapsule& swept) {
  if (swept.why_unswept)
    return {swept.outcome == CapsuleOutcome::not_run ? Ruling::undecided : Ruling::refused, *swept.why_unswept};
  const CapsuleSweep& sweep = swept.sweep;
  if (!sweep.crash.empty()) return {Ruling::refused, "it crashed: " + sweep.crash};
  for (const CapsuleRow& row : sweep.rows) {
    if (row.tally.failures == 0) continue;
    return {Ruling::refused, fmt::format("{} of {} trials differed {}{}", row.tally.failures, row.tally.trials,
                                         disturbance_text(row), row.only_rounding ? ", as if by rounding" : "")};
  }
  if (!sweep.without_delays.empty()) return {Ruling::undecided, "no delays could be tried: " + sweep.without_delays};
  return {Ruling::qualified};
}

/// An undecided capsule keeps what other cards have said of it.
Ruling qualify_one(Workbench& bench, const Config& config, const CapsuleInfo& info) {
  const Capsule capsule = read_capsule(info.task.file);
  Ruling ruling = capsule.writes_something()
                      ? rule_on(try_sweep(bench, config, info))
                      : Ruling{Ruling::refused, "the recorded launch changed no memory, so nothing can be checked"};
  const Qualification qualification(info.task.file, capsule, config.simulated());
  if (ruling.kind == Ruling::qualified) qualification.add(bench.gpu().uuid);
  if (ruling.kind == Ruling::refused) qualification.withdraw();
  return ruling;
}

void show_progress(const Config& config, const std::string& text) {
  if (!config.json) print(config, {}, text);
}

}  // namespace

ExitCode sweep_capsules(const Config& config) {
  const ScratchFolder scratch;
  const fs::path folder = config.capture.folder.empty() ? scratch.path() : fs::path(config.capture.folder);
  const std::vector<CapsuleInfo> capsules =
      config.program.empty() ? capsules_at(config.arguments.front(), config) : capsules_of_program(config, folder);
  Workbench bench(config);
  CapsuleSweeps sweeps{bench.heading()};
  for (const CapsuleInfo& capsule : capsules) {
    SweptCapsule& swept = sweeps.capsules.emplace_back(try_sweep(bench, config, capsule));
    swept.source_lines = lines_of(swept, config);
    show_progress(config, capsule_sweep_text(swept));
  }
  print(config, capsule_sweeps_json(sweeps), wrapped(capsule_sweeps_summary(sweeps)));
  const bool is_complete = std::ranges::count(sweeps.capsules, CapsuleOutcome::not_run, &SweptCapsule::outcome) == 0;
  return exit_code(is_complete ? Verdict::pass : Verdict::inconclusive,
                   write_output(config.html, capsule_sweeps_page(sweeps)));
}

ExitCode qualify(const Config& config) {
  if (config.injected()) throw UsageError("qualify takes no --inject, since what it finds is stored");
  const std::vector<CapsuleInfo> capsules = capsules_at(config.arguments.front(), config);
  const fs::path folder = fs::path(capsules.front().task.file).parent_path();
  if (access(folder.c_str(), W_OK) != 0) throw UsageError("qualify has to write to " + folder.string());
  Workbench bench(config);
  Json document = bench.heading();
  size_t qualified = 0;
  size_t unconfirmed = 0;
  for (const CapsuleInfo& capsule : capsules) {
    const auto [kind, why] = qualify_one(bench, config, capsule);
    const bool has_qualified = kind == Ruling::qualified;
    qualified += has_qualified ? 1 : 0;
    unconfirmed += has_qualified && capsule.card.uuid == bench.gpu().uuid ? 1 : 0;
    Json entry = identity_of(capsule);
    entry.update({{"qualified", has_qualified}, {"reason", why}});
    document["capsules"].push_back(std::move(entry));
    show_progress(config,
                  wrapped(capsule.name() + (has_qualified ? "" : ": " + why), has_qualified ? "yes  " : "no   "));
  }
  print(config, document,
        wrapped(fmt::format("{} of {} capsules qualified on GPU {}{}.{}", qualified, capsules.size(), bench.gpu().index,
                            bench.heading().tag(),
                            unconfirmed > 0 ? " This GPU recorded them, so qualify them on another one too." : "")));
  return qualified > 0 ? ExitCode::pass : ExitCode::inconclusive;
}

}  // namespace gpusoak
