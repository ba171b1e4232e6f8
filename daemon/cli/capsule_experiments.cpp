// The sweep of capsules, and qualify. Each capsule gets a worker of its own, so one that crashes or hangs spoils no
// other.
#include <fmt/core.h>

#include "capsules/format/capsule_file.h"
#include "capsules/nvidia/source_lines.h"
#include "daemon/cli/commands.h"
#include "daemon/cli/drafts.h"
#include "daemon/cli/output.h"
#include "daemon/cli/recording_run.h"
#include "daemon/report/capsule_report.h"
#include "daemon/support/files.h"
#include "daemon/support/log.h"
#include "daemon/support/terminal.h"

namespace gpusoak {
namespace {

namespace fs = std::filesystem;

/// Also says what was skipped.
std::vector<CapsuleInfo> capsules_among(const RecordingRun& run, const Config& config) {
  std::fputs(run.remarks().c_str(), stderr);
  std::vector<CapsuleInfo> capsules;
  for (const CaptureEvent& event : run.all(CaptureEvent::recorded))
    capsules.push_back(read_capsule_info(event.text, config.simulated()));
  return capsules;
}

std::vector<CapsuleInfo> capsules_at(const fs::path& path, const Config& config) {
  if (!fs::is_directory(path)) return {read_capsule_info(path, config.simulated())};
  if (const RecordingRun finished{0, finish_drafts(config, path)}; !finished.events.empty())
    std::fputs(finished.remarks().c_str(), stderr);
  return read_capsule_folder(path, config.simulated());
}

std::vector<CapsuleInfo> capsules_of_program(const RecordingRun& run, const Config& config) {
  std::vector<CapsuleInfo> capsules = capsules_among(run, config);
  if (run.status != 0) log::warning("{} ended with status {}", config.program.front(), run.status);
  if (capsules.empty()) throw Refusal(ExitCode::inconclusive, "there is no kernel to sweep");
  return capsules;
}

CapsuleIdentity identity_of(const CapsuleInfo& capsule) {
  return {capsule.name(), capsule.title, capsule.shape, capsule.task.file};
}

SweptCapsule unswept(const CapsuleInfo& capsule, CapsuleOutcome outcome, const std::string& why) {
  return {.identity = identity_of(capsule), .outcome = outcome, .why_unswept = why};
}

SweptCapsule try_sweep(Workbench& bench, const Config& config, const CapsuleInfo& capsule) try {
  const CapsuleTask task{{capsule.name()}, capsule.task.file};
  const auto sweep = bench.run<CapsuleSweep>(
      Experiment{SweepOrder{task.subject, config.trials, config.command == Command::qualify, config.sanitizer}, task});
  return {identity_of(capsule), outcome_of(sweep), sweep};
} catch (const CapsuleNotRun& error) {
  return unswept(capsule, CapsuleOutcome::not_run, error.why);
} catch (const WorkerLost& error) {
  return unswept(capsule, CapsuleOutcome::crashed, error.what());
}

SourceLines lines_of(const SweptCapsule& swept, const Config& config) {
  if (swept.sweep.instructions.empty()) return {};
  const Capsule capsule = read_capsule(swept.identity.file);
  const Bytes code = read_code(swept.identity.file, capsule);
  return source_lines(code, capsule.kernel().symbol, swept.sweep.instructions, config.capture.cupti);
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
    return {Ruling::refused,
            fmt::format("{} of {} trials differed {}{}", row.tally.failures, row.tally.trials, disturbance_text(row),
                        row.likeness == Likeness::rounding ? ", as if by rounding" : "")};
  }
  if (!sweep.without_delays.empty()) return {Ruling::undecided, "no delays could be tried: " + sweep.without_delays};
  if (sweep.untried_orders > 0) return {Ruling::undecided, "it has too many streams to try all of their orders"};
  return {Ruling::qualified};
}

/// An undecided capsule keeps what other cards have said of it.
Ruling qualify_one(Workbench& bench, const Config& config, const CapsuleInfo& info) {
  const Capsule capsule = read_capsule(info.task.file);
  Ruling ruling = capsule.writes_something()
                      ? rule_on(try_sweep(bench, config, info))
                      : Ruling{Ruling::refused, "it changed no memory, so nothing can be checked"};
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
  const RecordingRun run =
      config.program.empty() ? RecordingRun() : record_program(config, folder, ProgramOutput::to_stderr);
  const std::vector<CapsuleInfo> capsules =
      config.program.empty() ? capsules_at(config.arguments.front(), config) : capsules_of_program(run, config);
  Workbench bench(config);
  CapsuleSweeps sweeps{bench.heading()};
  const auto sweep_one = [&](const CapsuleInfo& capsule) {
    SweptCapsule& swept = sweeps.capsules.emplace_back(try_sweep(bench, config, capsule));
    swept.source_lines = lines_of(swept, config);
    show_progress(config, capsule_sweep_text(swept));
  };
  bool is_complete = run.all(CaptureEvent::failed).empty();
  for (const CapsuleInfo& capsule : capsules) {
    sweep_one(capsule);
    if (!capsule.step || capsule.step->varying_nodes == 0) continue;
    // The step doesn't compare these, so they are swept by themselves.
    const ScratchFolder own;
    const RecordingRun taken{0, take_varying_nodes(bench, capsule, own.path())};
    is_complete &= taken.all(CaptureEvent::skipped).empty();
    std::ranges::for_each(capsules_among(taken, config), sweep_one);
  }
  print(config, capsule_sweeps_json(sweeps), wrapped(capsule_sweeps_summary(sweeps)));
  const bool is_written = write_output(config.html, capsule_sweeps_page(sweeps));
  for (const SweptCapsule& swept : sweeps.capsules) {
    using enum CapsuleOutcome;
    if (swept.outcome == differs || swept.outcome == crashed) return ExitCode::bug_found;
    is_complete &= swept.outcome != not_run && swept.outcome != undecided && swept.sweep.untried_orders == 0;
  }
  return exit_code(is_complete ? Verdict::pass : Verdict::inconclusive, is_written);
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
