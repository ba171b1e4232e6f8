#include "daemon/supervisor/recorder.h"

#include "daemon/support/files.h"
#include "kernels/core/build.h"

namespace gpusoak {

uint64_t random_number() {
  std::random_device random;
  return uint64_t{random()} << 32 | random();
}

Origin Origin::here_and_now(const std::string& node_name) {
  return {unix_now(), node_name.empty() ? host_name() : node_name, boot_id(), random_number()};
}

Recorder::Recorder(const Config& config, Ledger& ledger, const Origin& origin)
    : config_(config),
      ledger_(ledger),
      origin_(origin),
      versions_{std::string(version()), std::string(build_id()),
                fmt::format("{}.{}", cuda_version() / 1000, cuda_version() % 1000 / 10)},
      now_(origin.time),
      ids_(origin.run) {}

void Recorder::advance(UnixTime now, double seconds) {
  now_ = now;
  seconds_run_ += seconds;
}

std::string Recorder::new_id() { return fmt::format("{:012x}", ids_() >> 16); }

void Recorder::append(const Gpu& gpu, Fact fact) {
  if (!gpu.found.nameless) ledger_.append({now_, gpu.uuid(), origin_.run, std::move(fact)});
}

Versions Recorder::versions_for(const Gpu& gpu, const std::string& kernel) const {
  Versions versions = versions_;
  const auto& libraries = gpu.worker.ready.libraries;
  if (libraries.contains(kernel)) versions.library = libraries.at(kernel);
  return versions;
}

void Recorder::append_if(bool is_news, const Gpu& gpu, Fact fact) {
  if (is_news) return append(gpu, std::move(fact));
  if (!gpu.found.nameless) ledger_.hold_back({now_, gpu.uuid(), origin_.run, std::move(fact)});
}

Settled Recorder::settlement(const Gpu& gpu, const Suspected& suspicion, Resolution resolution,
                             const std::string& text) const {
  const std::string& kernel = suspicion.trial.kernel;
  return {suspicion.id, suspicion.kind, resolution, text, kernel, versions_for(gpu, kernel), origin_.boot};
}

void Recorder::lift(const Gpu& gpu, Settled settled, const std::string& why) {
  log::info("{}: {}", gpu.name(), why);
  settled.resolution = Resolution::explained;
  settled.text = why;
  append(gpu, std::move(settled));
}

void Recorder::record(const Gpu& gpu, const Suspected& suspicion, Incident incident) {
  static_cast<TrialRecord&>(incident) = suspicion.trial;
  incident.id = suspicion.id;
  incident.kind = suspicion.kind;
  incident.text = suspicion.text;
  incident.time = iso_time(now_);
  incident.host = origin_.host;
  incident.card = gpu.identity();
  incident.versions = versions_for(gpu, incident.kernel);
  incident.simulated = config_.simulated();
  incident.injected = config_.injected();
  incident.telemetry = gpu.health.telemetry;
  incident_logs_[gpu.uuid()].write(
      log::Level::error, fmt::format("{}: incident {}: {}", gpu.name(), incident.id, incident.text), seconds_run_);
  // Later ones may come with every batch, and only displace each other. They go to disk with the counts.
  if (gpu.standing.incident_count() < kFirstIncidents + kLatestIncidents) ledger_.set_urgent(true);
  append(gpu, Counted{{incident.kernel}, {.incidents = 1}});
  if (!gpu.found.nameless) ledger_.keep(std::move(incident));
}

void Recorder::note(const Gpu& gpu, const std::string& code, const std::string& text) {
  constexpr double kQuietSeconds = 60;
  double& due = next_note_at_[{gpu.uuid(), code}];
  if (!gpu.selected || seconds_run_ < due) return;
  due = seconds_run_ + kQuietSeconds;
  append(gpu, Noted{code, text});
}

void Recorder::warn(const Gpu& gpu, const std::string& text) {
  warning_logs_[gpu.uuid()].write(log::Level::warning, fmt::format("{}: {}", gpu.name(), text), seconds_run_);
}

}  // namespace gpusoak
