#include "daemon/supervisor/investigator.h"

#include <algorithm>

#include "daemon/ledger/verdict.h"
#include "daemon/supervisor/witnesses.h"

namespace gpusoak {
namespace {

/// After a crash, the monitor gets this long to notice that a neighbour has gone.
constexpr double kWatchSeconds = 1.5;
/// And the next worker this long to notice that the fabric is down.
constexpr double kRestartSeconds = 30;
/// How long before a crash a neighbour's fall can still explain it.
constexpr double kDisturbanceSeconds = 30;
/// Longer than a worker's back-off, so that GPUs which keep crashing always count as crashing together.
constexpr double kTogetherSeconds = 90;

std::string where(const TrialRecord& trial) { return fmt::format("{} ({})", trial.kernel, launch_text(trial)); }

std::string mismatch_text(const TrialRecord& trial, const Tally& batch, const Mismatch& mismatch) {
  std::string detail = mismatch.explanation;
  if (detail.empty()) {
    const WrongWord& word = mismatch.wrong_words.front();
    detail = fmt::format("word {} is {}, not {}", word.offset, word.actual, word.expected);
  }
  return fmt::format("{} was wrong in {} of {} trials: {}{}", where(trial), batch.failures, batch.trials, detail,
                     mismatch.unwritten ? " (left unwritten)" : "");
}

bool is_same_problem(const TrialRecord& a, const TrialRecord& b) {
  return std::tie(a.kernel, a.variant, a.seed, a.instruction) == std::tie(b.kernel, b.variant, b.seed, b.instruction);
}

/// Whether a suspicion like this one has been settled so, and that still stands. Blame on software covers its own check
/// only.
bool stands_as(Resolution resolution, const Standing& standing, const Suspected& like) {
  return std::ranges::any_of(standing.settled_as(resolution), [&](const EntryOf<Settled>& earlier) {
    return earlier.fact.kind == like.kind &&
           (resolution != Resolution::software || earlier.fact.kernel == like.trial.kernel);
  });
}

std::optional<Resolution> earlier_resolution(const Standing& standing, const Suspected& like) {
  for (const Resolution resolution : {Resolution::software, Resolution::unresolved}) {
    if (stands_as(resolution, standing, like)) return resolution;
  }
  return std::nullopt;
}

/// Enough for a fault in software that is as frequent as the one seen to show 99 times in 100.
uint32_t trials_to_show(const Tally& seen) {
  constexpr uint64_t kExpectedFailures = 5;
  const uint64_t trials = kExpectedFailures * seen.trials / std::max<uint64_t>(seen.failures, 1);
  return static_cast<uint32_t>(std::clamp<uint64_t>(trials, Question().trials, UINT32_MAX));
}

bool is_library(const std::string& kernel) {
  const Kernel* const found = find_kernel(kernel);
  return found != nullptr && found->library;
}

}  // namespace

/// A card that fails every batch would otherwise fill the ledger, and wait for the disk each time.
Investigator::Case Investigator::open(const Gpu& gpu, Suspected suspicion) {
  const bool covered = gpu.standing.has_failed() || earlier_resolution(gpu.standing, suspicion) ||
                       find_inquiry(gpu, suspicion) != inquiries_.end();
  recorder_.append_if(!covered, gpu, suspicion);
  return {std::move(suspicion), !covered};
}

void Investigator::settle(const Gpu& gpu, const Case& closed, Resolution resolution, const std::string& text) {
  const bool repeated = resolution == Resolution::explained || stands_as(resolution, gpu.standing, closed.suspicion);
  recorder_.append_if(closed.in_ledger || !(repeated || gpu.standing.has_failed()), gpu,
                      recorder_.settlement(gpu, closed.suspicion, resolution, text));
}

std::optional<Investigator::Case> Investigator::take_flag(const Gpu& gpu) {
  auto flag = flags_.extract(gpu.uuid());
  return flag ? std::optional(std::move(flag.mapped())) : std::nullopt;
}

std::list<Investigator::Inquiry>::iterator Investigator::find_inquiry(const Gpu& gpu, const Suspected& like) {
  return std::ranges::find_if(inquiries_, [&](const Inquiry& inquiry) {
    return inquiry.uuid == gpu.uuid() && inquiry.suspicion.kind == like.kind &&
           inquiry.suspicion.trial.kernel == like.trial.kernel;
  });
}

void Investigator::flag(const Gpu& gpu, const TrialRecord& trial) {
  for (const auto& [left_open, time, run] : gpu.standing.all<Suspected>()) {
    if (left_open.kind != IncidentKind::mismatch || !is_same_problem(left_open.trial, trial) ||
        gpu.standing.incident(left_open.id))
      continue;
    recorder_.append_if(false, gpu, left_open);
    flags_[gpu.uuid()] = {left_open, true};
    doubts_[gpu.uuid()].erase(left_open.id);
    return;
  }
  flags_[gpu.uuid()] = open(
      gpu, {recorder_.new_id(), IncidentKind::mismatch, trial, "the GPU flagged a wrong result in " + where(trial)});
}

void Investigator::doubt(const Gpu& gpu, const TrialRecord& trial) {
  const Case opened = open(gpu, {recorder_.new_id(), IncidentKind::mismatch, trial,
                                 "the host disagrees with a result that all SMs gave in " + where(trial)});
  if (opened.in_ledger) doubts_[gpu.uuid()].insert(opened.suspicion.id);
}

void Investigator::dismiss(const Gpu& gpu, const Dismissal& dismissal) {
  const std::optional<Case> flagged = take_flag(gpu);
  if (!flagged) return;
  if (dismissal.resolution != Resolution::explained)
    recorder_.record(gpu, {flagged->suspicion.id, IncidentKind::unconfirmed, flagged->suspicion.trial, dismissal.text});
  if (dismissal.resolution == Resolution::dissent) return settle_dissent(gpu, *flagged, dismissal);
  settle(gpu, *flagged, dismissal.resolution, dismissal.text);
}

void Investigator::settle_dissent(const Gpu& gpu, const Case& flagged, const Dismissal& dissent) {
  std::set<uint32_t> outvoted;
  for (const auto& [earlier, time, run] : gpu.standing.settled_as(Resolution::dissent)) outvoted = earlier.outvoted_sms;
  const auto again = std::ranges::find_first_of(dissent.outvoted_sms, outvoted);
  if (again != dissent.outvoted_sms.end())
    return settle(gpu, flagged, Resolution::convicted,
                  fmt::format("{}; this is the second time that SM {} was outvoted", dissent.text, *again));
  outvoted.insert(dissent.outvoted_sms.begin(), dissent.outvoted_sms.end());
  Settled settled = recorder_.settlement(gpu, flagged.suspicion, Resolution::dissent, dissent.text);
  settled.outvoted_sms = outvoted;
  recorder_.append_if(flagged.in_ledger || !gpu.standing.has_failed(), gpu, settled);
}

void Investigator::note_repeat(const Gpu& gpu, const TrialRecord& trial) {
  recorder_.append_if(false, gpu,
                      Suspected{recorder_.new_id(), IncidentKind::mismatch, trial, where(trial) + " was wrong again"});
}

void Investigator::confirm(const Gpu& gpu, const Result& result, const Mismatch& mismatch) {
  Suspected suspicion{"", IncidentKind::mismatch, result.trial, mismatch_text(result.trial, result.tally, mismatch)};
  // So that the failing trial is the first when the incident runs again.
  suspicion.trial.launch.rotation += mismatch.trial;
  const std::optional<Case> flagged = take_flag(gpu);
  suspicion.id = flagged ? flagged->suspicion.id : recorder_.new_id();
  const Case confirmed = flagged ? Case{suspicion, flagged->in_ledger} : open(gpu, suspicion);
  if (mismatch.like_rounding && unfixed_algorithms_.contains(algorithm_of(result.trial)))
    return settle(gpu, confirmed, Resolution::explained, blame_on_order(suspicion).text);

  Incident details;
  details.batch = result.tally;
  details.mismatch = mismatch;
  details.lane = mismatch.lane;
  details.operands = mismatch.operands;
  for (const auto& [sm, tiles] : result.evidence.by_sm.wrong_by_place()) details.sms.push_back(sm);
  recorder_.record(gpu, suspicion, std::move(details));
  inquire(gpu, confirmed, mismatch);
}

void Investigator::inquire(const Gpu& gpu, const Case& opened, const std::optional<Mismatch>& mismatch) {
  if (gpu.standing.has_failed()) return;
  const bool repeats = mismatch && mismatch->repeats;
  const bool like_rounding = mismatch && mismatch->like_rounding;
  if (const auto under_way = find_inquiry(gpu, opened.suspicion); under_way != inquiries_.end() && !opened.in_ledger) {
    under_way->repeats &= repeats;
    under_way->like_rounding &= like_rounding;
    return;
  }
  Inquiry& inquiry =
      inquiries_.emplace_back(Inquiry{opened, gpu.uuid(), recorder_.seconds_run(), repeats, like_rounding});
  const SubjectName subject = opened.suspicion.trial.subject();
  if (!subject.is_check()) return;
  Question question{opened.suspicion.id, opened.suspicion.trial};
  if (mismatch) {
    const Tally seen = gpu.standing.total_of({question.trial.kernel}).tally;
    question = {question.suspicion, question.trial, mismatch->tile, mismatch->fingerprint, trials_to_show(seen)};
  }
  for (const auto& [uuid, other] : gpus_) {
    // A bug in a driver or a library may be confined to one architecture.
    if (&other == &gpu || !other.usage.accepts_questions || other.usage.runs_capsules != subject.is_capsule() ||
        (subject.is_capsule() && !other.runs(subject.kernel())) ||
        other.identity().architecture != gpu.identity().architecture)
      continue;
    letters_.emplace_back(uuid, question);
    inquiry.unanswered.insert(uuid);
    ++inquiry.opinions.asked;
  }
}

void Investigator::count_answer(Inquiry& inquiry, const Gpu& gpu, Opinion::Answer answer) {
  if (!inquiry.unanswered.contains(gpu.uuid())) return;
  inquiry.unanswered.erase(gpu.uuid());
  // A card that has failed is wrong for reasons of its own. Only the very same bits mean something.
  if (gpu.standing.has_failed() && answer == Opinion::other_wrong_bits) {
    --inquiry.opinions.asked;
    return;
  }
  ++inquiry.opinions.answered;
  if (answer == Opinion::same_wrong_bits) ++inquiry.opinions.same_wrong_bits;
  // A race in a library needn't give the same bits twice, and two cards rarely fail in one trial.
  const bool fails_too = answer == Opinion::other_wrong_bits && is_library(inquiry.suspicion.trial.kernel);
  if (answer != Opinion::same_wrong_bits && !fails_too) return;
  ++inquiry.agreed;
  if (inquiry.like_rounding) unfixed_algorithms_.insert(algorithm_of(inquiry.suspicion.trial));
}

void Investigator::take_opinion(const Gpu& gpu, const Opinion& opinion) {
  for (Inquiry& inquiry : inquiries_) {
    if (inquiry.suspicion.id == opinion.suspicion) count_answer(inquiry, gpu, opinion.answer);
  }
  if (opinion.answer != Opinion::same_wrong_bits) return;
  if (const std::optional<Case> own = take_flag(gpu)) {
    const Blame blame = unfixed_algorithms_.contains(algorithm_of(own->suspicion.trial))
                            ? blame_on_order(own->suspicion)
                            : blame_on_shared_software({.suspicion = own->suspicion, .agreed = 1});
    settle(gpu, *own, blame.resolution, blame.text);
  }
}

void Investigator::crash(const Gpu& gpu, const TrialRecord& trial, const std::string& error) {
  const Case opened =
      open(gpu, {recorder_.new_id(), IncidentKind::crash, trial, fmt::format("{} crashed: {}", where(trial), error)});
  recorder_.record(gpu, opened.suspicion);
  last_trouble_[gpu.uuid()] = recorder_.seconds_run();
  for (Inquiry& inquiry : inquiries_) {
    if (inquiry.suspicion.kind == IncidentKind::crash && is_same_problem(inquiry.suspicion.trial, trial))
      count_answer(inquiry, gpu, Opinion::same_wrong_bits);
  }
  inquire(gpu, opened, std::nullopt);
}

void Investigator::link_error(const Gpu& gpu, const std::string& text) {
  const Case opened = open(gpu, {recorder_.new_id(), IncidentKind::xid, {}, text});
  recorder_.record(gpu, opened.suspicion);
  last_trouble_[gpu.uuid()] = recorder_.seconds_run();
  inquire(gpu, opened, std::nullopt);
}

void Investigator::hang(const Gpu& gpu, const TrialRecord& trial, bool cut_short) {
  const auto conclude_as = [&](Resolution resolution, const std::string& text) {
    conclude(gpu, IncidentKind::hang, trial, resolution, where(trial) + text);
  };
  const auto is_recent_hang = [&](const EntryOf<Settled>& hang) { return is_recent(hang.time, recorder_.now()); };
  if (const auto disturbance = disturbance_since(recorder_.seconds_run(), gpu)) {
    conclude_as(Resolution::explained, " hung; it isn't blamed, because " + *disturbance);
  } else if (cut_short) {
    conclude_as(Resolution::unresolved, " was overdue when its worker had to stop, and may have hung");
  } else if (std::ranges::any_of(gpu.standing.settled_as(Resolution::hung_once), is_recent_hang)) {
    conclude_as(Resolution::convicted, " hung, the second hang within an hour");
  } else {
    conclude_as(Resolution::hung_once,
                fmt::format(" hung at {}; a second hang within an hour fails the GPU", iso_time(recorder_.now())));
  }
}

void Investigator::conclude(const Gpu& gpu, IncidentKind kind, const TrialRecord& trial, Resolution resolution,
                            const std::string& text) {
  const Suspected suspicion{recorder_.new_id(), kind, trial, text};
  recorder_.record(gpu, suspicion);
  recorder_.append_if(!gpu.standing.has_failed(), gpu, recorder_.settlement(gpu, suspicion, resolution, text));
}

void Investigator::note_disturbance(const std::string& target, const std::string& text) {
  disturbances_[target] = {recorder_.seconds_run(), text};
}

std::optional<std::string> Investigator::disturbance_since(double time, const Gpu& gpu) const {
  for (const auto& [target, disturbance] : disturbances_) {
    if (target != gpu.uuid() && disturbance.at >= time - kDisturbanceSeconds) return disturbance.text;
  }
  return std::nullopt;
}

void Investigator::inquire_again(const Gpu& gpu, const Incident& confirmed) {
  inquire(gpu, {{confirmed.id, confirmed.kind, static_cast<const TrialRecord&>(confirmed), confirmed.text}, true},
          confirmed.mismatch);
}

void Investigator::reconsider(const Gpu& gpu, const SubjectName& subject) {
  const auto first = std::ranges::find_if(gpu.standing.incidents, [&](const Incident& incident) {
    return incident.mismatch && !incident.cleared && incident.subject() == subject;
  });
  if (first != gpu.standing.incidents.end()) inquire_again(gpu, Incident(*first));
}

void Investigator::worker_ready(const Gpu& gpu) {
  // Another process may have settled them, and be unable to save that.
  if (gpu.standing.has_failed() || !recorder_.ledger().sharing().blind_spot.empty()) return;
  for (const auto& [left_open, time, run] : gpu.standing.all<Suspected>()) {
    // What else happened around an earlier process's crash can't be found out any more.
    if (left_open.kind != IncidentKind::mismatch || find_inquiry(gpu, left_open) != inquiries_.end()) continue;
    if (!gpu.runs(left_open.trial.kernel)) continue;
    const std::optional<Incident> confirmed = gpu.standing.incident(left_open.id);
    // Under other software, the other cards would get a trial right that software had spoilt.
    if (confirmed && confirmed->versions == recorder_.versions_for(gpu, confirmed->kernel)) {
      inquire_again(gpu, *confirmed);
    } else {
      letters_.emplace_back(gpu.uuid(), Recheck{left_open.trial});
    }
  }
}

void Investigator::worker_ended(const Gpu& gpu) {
  // A capsule worker ends by itself, and its card's counts then speak for it.
  for (Inquiry& inquiry : inquiries_) {
    if (inquiry.suspicion.trial.subject().is_capsule()) inquiry.opinions.asked -= inquiry.unanswered.erase(gpu.uuid());
  }
  flags_.erase(gpu.uuid());
  doubts_.erase(gpu.uuid());
}

void Investigator::forget(const Gpu& gpu) {
  worker_ended(gpu);
  inquiries_.remove_if([&](const Inquiry& inquiry) { return inquiry.uuid == gpu.uuid(); });
}

void Investigator::reopen_fellows(const Gpu& gpu, const Suspected& suspicion) {
  for (const Gpu* const fellow : fellows_of(gpu, suspicion, gpus_)) {
    for (auto [conviction, time, run] : fellow->standing.settled_as(Resolution::convicted)) {
      const Blame blame = blame_on_race(conviction.text, std::array{gpu.name()});
      conviction.resolution = blame.resolution;
      conviction.text = blame.text;
      recorder_.append(*fellow, conviction);
    }
  }
}

CaseFacts Investigator::facts_of(const Inquiry& inquiry) const {
  const Gpu& gpu = gpus_.at(inquiry.uuid);
  CaseFacts facts{.suspicion = inquiry.suspicion,
                  .age = recorder_.seconds_run() - inquiry.opened_at,
                  .asked = inquiry.opinions.asked,
                  .agreed = inquiry.agreed,
                  .disagreed = inquiry.opinions.answered - inquiry.agreed,
                  .earlier = earlier_resolution(gpu.standing, inquiry.suspicion),
                  .like_rounding = inquiry.like_rounding,
                  .repeats = inquiry.repeats,
                  .disturbance = disturbance_since(inquiry.opened_at, gpu)};
  if (const SubjectName subject = inquiry.suspicion.trial.subject(); subject.is_capsule()) {
    const CapsuleInfo* const info = config_.find_capsule(subject.kernel());
    facts.capsule = info != nullptr ? witnesses_of(gpu, *info, gpus_) : CapsuleWitnesses();
  }
  if (const auto& search = gpu.standing.total_of({inquiry.suspicion.trial.kernel}).evidence.search)
    facts.needs_one_sm = state_of(*search).kind == SearchState::found;
  facts.is_blamed_on_software_elsewhere = std::ranges::any_of(gpus_, [&](const auto& other) {
    return &other.second != &gpu && other.second.present &&
           stands_as(Resolution::software, other.second.standing, inquiry.suspicion);
  });
  for (const Gpu* const fellow : fellows_of(gpu, inquiry.suspicion, gpus_)) facts.fellows.push_back(fellow->name());
  const Kernel* const kernel = find_kernel(inquiry.suspicion.trial.kernel);
  if (kernel != nullptr && kernel->library) {
    const auto& libraries = gpu.worker.ready.libraries;
    facts.library = libraries.contains(kernel->name) ? libraries.at(kernel->name) : kernel->library->name;
    facts.own_checks = own_checks_of(gpu, *kernel->library, recorder_.origin().run);
  }

  const bool awaits_worker = inquiry.suspicion.kind == IncidentKind::crash && gpu.usage.starting &&
                             gpu.worker.started_at <= inquiry.opened_at && facts.age < kRestartSeconds;
  facts.node_seen_since = !awaits_worker && gpu.watch.survey.heard_at >= inquiry.opened_at + kWatchSeconds;
  for (const auto& [uuid, at] : last_trouble_) {
    const Gpu& other = gpus_.at(uuid);
    if (&other != &gpu && at >= inquiry.opened_at - kTogetherSeconds && !other.standing.has_failed())
      facts.companions.push_back(other.name());
  }
  return facts;
}

std::vector<std::pair<std::string, TrialRecord>> Investigator::decide() {
  std::vector<std::pair<std::string, TrialRecord>> failed_trials;
  for (auto inquiry = inquiries_.begin(); inquiry != inquiries_.end();) {
    const Gpu& gpu = gpus_.at(inquiry->uuid);
    const std::optional<Blame> blame = assign_blame(facts_of(*inquiry));
    if (blame) {
      if (std::optional<Incident> incident = gpu.standing.incident(inquiry->suspicion.id);
          incident && incident->subject().kind() != SubjectName::Kind::driver) {
        incident->second_opinions = inquiry->opinions;
        recorder_.ledger().keep(*std::move(incident));
      }
      if (blame->resolution == Resolution::explained) recorder_.warn(gpu, blame->text);
      const bool is_uncounted = inquiry->suspicion.kind == IncidentKind::crash ||
                                (inquiry->like_rounding && is_library(inquiry->suspicion.trial.kernel));
      if (blame->resolution == Resolution::convicted && is_uncounted)
        failed_trials.emplace_back(gpu.uuid(), inquiry->suspicion.trial);
      if (!gpu.standing.has_failed()) settle(gpu, *inquiry, blame->resolution, blame->text);
      const bool is_doubtful = blame->resolution == Resolution::unresolved || blame->resolution == Resolution::software;
      if (is_doubtful) reopen_fellows(gpu, inquiry->suspicion);
    }
    inquiry = blame ? inquiries_.erase(inquiry) : std::next(inquiry);
  }
  return failed_trials;
}

bool Investigator::is_busy_with(const Gpu& gpu) const {
  const auto is_its_own = [&](const Inquiry& inquiry) { return inquiry.uuid == gpu.uuid() && inquiry.in_ledger; };
  return (flags_.contains(gpu.uuid()) && flags_.at(gpu.uuid()).in_ledger) ||
         (doubts_.contains(gpu.uuid()) && !doubts_.at(gpu.uuid()).empty()) ||
         std::ranges::any_of(inquiries_, is_its_own);
}

}  // namespace gpusoak
