#include "daemon/supervisor/witnesses.h"

namespace gpusoak {
namespace {

/// A race in software may be too rare to show in a second opinion. It would fail one card after another like this.
bool may_have_met_race(const Standing& standing, const std::string& check) {
  constexpr uint64_t kTrialsPerFailure = 100;
  const Total& total = standing.total_of({check});
  const std::optional<Diagnosis> diagnosis = diagnose(total.evidence);
  const auto is_mismatch = [](const Incident& each) { return each.cleared || each.kind == IncidentKind::mismatch; };
  return diagnosis && diagnosis->follows != "sm" && diagnosis->follows != "address" &&
         total.tally.failures * kTrialsPerFailure < total.tally.trials &&
         standing.incident_count() == total.incidents && std::ranges::all_of(standing.incidents, is_mismatch);
}

}  // namespace

OwnChecks own_checks_of(const Gpu& gpu, const Library& library, uint64_t run) {
  const std::vector<std::string> checks = library.own_checks(gpu.identity().architecture);
  OwnChecks state = checks.empty() ? OwnChecks::none_exist : OwnChecks::none_selected;
  for (const std::string& check : checks) {
    if (!gpu.runs(check)) continue;
    const Total& total = gpu.standing.total_of({check});
    if (gpu.work.subjects.at({check}).tally.failures > 0 && total.tally.failures > 0) return OwnChecks::wrong;
    if (total.covered_by != run) state = OwnChecks::not_finished;
    if (state == OwnChecks::none_selected) state = OwnChecks::right;
  }
  return state;
}

CapsuleWitnesses witnesses_of(const Gpu& accused, const CapsuleInfo& info, const Gpus& gpus) {
  const std::string& capsule = info.name();
  CapsuleWitnesses witnesses;
  std::set<std::string> agreeing = info.qualified_on;
  uint64_t other_trials = 0;
  for (const auto& [uuid, other] : gpus) {
    if (&other == &accused || other.standing.has_failed()) continue;
    const Tally tally = other.standing.total_of({capsule}).tally;
    if (tally.failures > 0) witnesses.differ.push_back(other.name());
    other_trials += tally.trials;
    if (tally.trials > 0) agreeing.insert(uuid);
    const bool is_at_work = other.usage.activity == Activity::testing || other.usage.starting;
    witnesses.is_awaited |= tally.trials == 0 && other.runs(capsule) && other.is_usable() && is_at_work;
  }
  agreeing.erase(accused.uuid());
  agreeing.erase(info.card.uuid);
  witnesses.has_reproduced = !agreeing.empty();
  witnesses.may_be_rare =
      info.step && chance_of_all_on_one_side(accused.standing.total_of({capsule}).tally, other_trials) >= kBlameLevel;
  return witnesses;
}

std::vector<const Gpu*> fellows_of(const Gpu& gpu, const Suspected& suspicion, const Gpus& gpus) {
  const std::string& check = suspicion.trial.kernel;
  std::vector<const Gpu*> fellows;
  if (suspicion.kind != IncidentKind::mismatch || !may_have_met_race(gpu.standing, check)) return fellows;
  for (const auto& [uuid, other] : gpus) {
    if (&other != &gpu && other.present && may_have_met_race(other.standing, check)) fellows.push_back(&other);
  }
  return fellows;
}

}  // namespace gpusoak
