// replay and export: an incident from the state or from a file, run again or printed.
#include "daemon/cli/commands.h"
#include "daemon/cli/output.h"
#include "daemon/cli/workbench.h"
#include "daemon/ledger/history.h"
#include "daemon/report/overview.h"
#include "daemon/supervisor/places.h"
#include "daemon/support/log.h"
#include "daemon/support/terminal.h"
#include "kernels/core/build.h"

namespace gpusoak {
namespace {

constexpr size_t kIncidentLimit = 256 << 10;

Incident incident_in_file(const std::string& path) {
  const std::string expected = path + " isn't an incident as `gpusoak export ID` writes one";
  try {
    auto incident = parse_within_limits(read_file(path, kIncidentLimit)).get<Incident>();
    if (incident.id.empty()) throw UsageError(expected + ": it has no id");
    return incident;
  } catch (const Json::exception& error) {
    throw UsageError(expected + ": " + problem_text(error));
  }
}

Incident find_incident(const Config& config) {
  if (is_path(config.arguments.front())) return incident_in_file(config.arguments.front());
  std::vector<std::filesystem::path> files = existing_state_files(config);
  // Incidents of rehearsals can be looked up too. They say what they are.
  for (const char* name : {"injected.db", "simulated.db"}) {
    if (config.state_dir.empty()) files.push_back(rehearsal_dir() / name);
  }
  std::vector<std::string> ids;
  for (const std::filesystem::path& file : files) {
    if (!std::filesystem::exists(file)) continue;
    if (std::optional<Incident> incident = read_incident(file, config.arguments.front())) return *std::move(incident);
    for (const std::string& id : incident_ids(file)) ids.push_back(id);
  }
  throw UsageError(unknown_name("incident", config.arguments.front(), ids));
}

/// Whether this build's reference still gives the word that was expected then. A kernel that gives the same results
/// from the same seed is the same kernel, whatever else an upgrade has changed.
bool expects_the_same(const Job& job, const Mismatch& mismatch) {
  // An extent is a block size or an amount of shared memory.
  if (job.problem.extent > kMiB) return false;
  const Shape shape = job.shape();
  if (mismatch.wrong_words.empty() || mismatch.tile >= shape.tiles) return false;
  const WrongWord& word = mismatch.wrong_words.front();
  if (word.offset >= shape.tile_words) return false;
  std::vector<Word> words(shape.tile_words);
  compute_words(*job.kernel, job.problem, mismatch.tile, {&word.offset, 1}, words);
  const auto expected = static_cast<Word>(std::strtoul(word.expected.c_str(), nullptr, 16));
  const auto* vote = std::get_if<SmsVote>(&job.variant().answer);
  return vote != nullptr ? vote->within_bounds(word.offset, words[word.offset], expected)
                         : words[word.offset] == expected;
}

Job replayable_job(const Incident& incident) {
  if (incident.subject().kind() == SubjectName::Kind::driver)
    throw UsageError(fmt::format("incident {} ({}) has no trial to run", incident.id, name_of(incident.kind)));
  if (link_check_named(incident.kernel))
    throw UsageError(fmt::format(
        "incident {} is of a link; test the links again with: gpusoak burn-in --kernels 'peer_*' --duration 1m",
        incident.id));
  const Job job = job_of(incident);
  if (job.form->is_reproducer()) throw UsageError("an incident is never of a reproducer; use sweep for those");
  return job;
}

void check_kernel_is_unchanged(const Incident& incident, const Job& job) {
  if (incident.versions.build == build_id()) return;
  const std::string origin = fmt::format("gpusoak {}, kernels {}", incident.versions.gpusoak, incident.versions.build);
  if (incident.mismatch && !expects_the_same(job, *incident.mismatch)) {
    throw UsageError(
        fmt::format("incident {} is from an incompatible build ({}), whose {} computed something else; "
                    "replay it with that build",
                    incident.id, origin, incident.kernel));
  }
  log::warning("the incident is from another build ({}), whose machine code may differ", origin);
}

struct Replayed {
  Experiment experiment;
  MemoryRequest memory = {};
};

/// Throws UsageError if the incident can't be replayed.
Replayed experiment_for(const Config& config, const Incident& incident) {
  if (incident.subject().is_capsule()) {
    const CapsuleInfo* const capsule = config.find_capsule(incident.kernel);
    if (capsule == nullptr)
      throw UsageError(fmt::format("incident {} is of {}; name the folder that has it with --capsules", incident.id,
                                   incident.kernel));
    return {{ReplayOrder{incident, false, config.trials}, CapsuleTask{{incident.kernel}, capsule->task.file}}};
  }
  if (incident.is_leg()) {
    const Leg leg = leg_of(incident);
    if (incident.versions.build != build_id())
      log::warning(
          "the incident is from another build (gpusoak {}, kernels {}), whose operands and machine code may differ",
          incident.versions.gpusoak, incident.versions.build);
    return {{ReplayOrder{record_of(leg), false, config.trials}}};
  }
  const Job job = replayable_job(incident);
  check_kernel_is_unchanged(incident, job);
  // Enough memory for the recorded problem, or for as many regions as the memory check had.
  const Shape shape = job.form->is_routine() ? job.shape() : Shape();
  const bool whole_batch = incident.kind == IncidentKind::crash || incident.kind == IncidentKind::hang;
  return {{ReplayOrder{record_of(job), whole_batch, config.trials}},
          {.bytes = shape.workspace_bytes + shape.workspace_bytes_per_slot * job.launch.grid}};
}

}  // namespace

ExitCode export_incident(const Config& config) {
  const Json incident = find_incident(config);
  print(config, incident, json_text(incident, 2) + "\n");
  return ExitCode::pass;
}

ExitCode replay(const Config& config) {
  const Incident incident = find_incident(config);
  const auto [experiment, memory] = experiment_for(config, incident);
  Workbench bench(config, incident.card.uuid);
  if (incident.injected && !config.injected())
    log::warning("that failure was injected, and this replay injects nothing");
  const auto [trial, tally, first, diagnosis] = bench.run<Replay>(experiment, memory);
  if (!experiment.capsule && !trial.is_leg() && (trial.launch != incident.launch || trial.extent != incident.extent))
    log::warning("this card can't take the recorded launch exactly: {}", launch_text(incident));

  Json document = bench.heading();
  document.update(trial);
  document.update(rate_json(tally));
  document.update(
      {{"incident", incident.id}, {"failure_ratio", tally.ratio()}, {"mismatch", first}, {"diagnosis", diagnosis}});
  print(config, document,
        wrapped(fmt::format("{}{}: {} of {} trials failed on GPU {}", first ? "REPRODUCED" : "NOT REPRODUCED",
                            bench.heading().tag(), tally.failures, tally.trials, bench.gpu().index)) +
            wrapped(fmt::format("{} ({}), seed {}", incident.kernel, launch_text(trial), trial.seed), "  ") +
            wrapped(fmt::format("failure rate {}; 95% interval {}", rate_text(tally.ratio()), interval_text(tally)),
                    "  ") +
            (first && trial.is_leg() ? wrapped(first->explanation, "  ") : "") +
            (diagnosis ? wrapped("the failure " + diagnosis->text, "  ") : ""));
  // One card alone can't tell its own fault from the recording's, nor from a library's order of summation.
  if (first)
    return incident.subject().is_capsule() || first->like_rounding ? ExitCode::inconclusive : ExitCode::gpu_failed;
  return tally.trials > 0 ? ExitCode::pass : ExitCode::inconclusive;
}

}  // namespace gpusoak
