#include "tests/simulation/referee.h"

#include <fmt/core.h>

#include <algorithm>

namespace gpusoak::simulation {
namespace {

// What the manual states, and a step or two for the messages.
constexpr double kSlack = 2.5 * kStepSeconds;
constexpr double kStatedYield = 0.5;
constexpr double kStatedSilence = 10;
constexpr double kStatedOpinionTime = 6;
constexpr double kStatedUntestedShare = 0.2;

void require(bool holds, int invariant, size_t card, std::string_view complaint,
             const std::optional<Judgement>& said = {}) {
  if (holds) return;
  throw Violation{invariant,
                  fmt::format("GPU {} {}{}", card, complaint, said ? "; the verdict says: " + said->text : "")};
}

std::pair<UnixTime, uint64_t> mark_of(const Standing& standing) {
  const EntryOf<Cleared> clear = standing.latest<Cleared>().value_or(EntryOf<Cleared>());
  return {clear.time, clear.run};
}

}  // namespace

void Referee::note_defect(size_t card, std::optional<uint32_t> sm) {
  cards_[card].is_healthy = false;
  cards_[card].defective_sms |= sm ? std::bitset<kSmCount>().set(*sm) : ~std::bitset<kSmCount>();
}

void Referee::overhear(Conduct& conduct, const Envelope& envelope) {
  CardTruth& card = cards_[envelope.card];
  ++facts_;
  // A process that takes the card for failed learns of a clear only at its next reading of the state.
  const bool knows_of_clear = card.clears_under_way == 0 && card.clear && conduct.read_at > card.cleared_at;
  if (envelope.meaning == Meaning::fault && envelope.sent_at > card.cleared_at) {
    const bool is_known = knows_of_clear || card.cleared_at == kLongAgo;
    card.faults.push_back({envelope.sent_at, conduct.run, facts_, is_known ? std::optional(facts_) : std::nullopt});
  }
  if (envelope.meaning == Meaning::coverage) {
    card.covered_at[envelope.subject] = world_.seconds;
    conduct.cards[envelope.card].covered.insert(envelope.subject);
  }
  if (envelope.meaning == Meaning::race)
    races_.push_back({envelope.card, envelope.subject, conduct.run, conduct.seconds});
  for (Race& race : races_) {
    race.is_witnessed |= envelope.meaning == Meaning::witnessed_race && race.seed == envelope.subject &&
                         race.run == conduct.run && conduct.seconds - race.at < kStatedOpinionTime - 1;
  }
  if (std::holds_alternative<Census>(envelope.message)) conduct.since_census = 0;
  if (const auto* survey = std::get_if<Survey>(&envelope.message)) {
    for (const auto& [uuid, seen] : survey->gpus) {
      if (seen.error.empty()) conduct.cards[world_.index_of(uuid)].since_surveyed = 0;
    }
  }
}

void Referee::note_read(Conduct& conduct, const Inquiry& asked) {
  conduct.read_at = asked.at;
  ++facts_;
  for (CardTruth& card : cards_) {
    for (Fault& fault : card.faults) {
      if (!fault.known && fault.run == conduct.run && fault.heard <= asked.facts) fault.known = facts_;
    }
  }
}

void Referee::note_clear_begun(size_t card) {
  CardTruth& truth = cards_[card];
  ++truth.clears_under_way;
  truth.clear.reset();
  truth.failure_reported.reset();
  truth.named_sms.clear();
}

void Referee::note_clear_ended(size_t card, double begun_at, const Standing* standing) {
  CardTruth& truth = cards_[card];
  --truth.clears_under_way;
  truth.cleared_at = world_.seconds;
  truth.faults.clear();
  if (standing == nullptr || truth.clears_under_way > 0) return;
  truth.clear = mark_of(*standing);
  truth.saved_clear_begun_at = begun_at;
}

void Referee::note_end(const Conduct& conduct) {
  // What a witness has said goes with the process, until the case is settled and saved.
  for (Race& race : races_) {
    if (race.run == conduct.run && (conduct.seconds - race.at < kStatedOpinionTime + 1 || !is_calm()))
      race.is_witnessed = false;
  }
}

void Referee::note_damage() {
  for (CardTruth& card : cards_) card.named_sms.clear();
}

void Referee::note_power_cut() {
  const auto is_only_in_memory = [](const FlagPair& pair) { return pair.in_memory && !pair.on_disk; };
  if (std::ranges::none_of(world_.storage.flags, is_only_in_memory)) return;
  for (CardTruth& card : cards_) {
    card.faults.clear();
    if (!card.failure_could_be_saved) card.failure_reported.reset();
  }
}

/// Whether it has worked for long enough that every process has tried it again.
bool Referee::has_sound_disk() const {
  constexpr double kRecoverySeconds = 5;
  return world_.seconds > world_.storage.troubled_at + kRecoverySeconds && !world_.storage.is_damaged;
}

/// Whether all that the processes have found is in the state, and can be read there.
bool Referee::is_calm() const {
  return has_sound_disk() && std::ranges::none_of(world_.storage.flags, &FlagPair::is_raised);
}

/// No other card went wrong in the trial of a race, so nothing tells that race from a defect.
bool Referee::has_unwitnessed_race(size_t card) const {
  return std::ranges::any_of(races_, [&](const Race& race) { return race.card == card && !race.is_witnessed; });
}

void Referee::check_pass(const Conduct& conduct, const Inquiry& asked, const GpuStatus& gpu, size_t card) const {
  const CardTruth& truth = cards_[card];
  const auto counts = [&](const Fault& fault) {
    return fault.run == conduct.run ? fault.known.has_value() : fault.known.value_or(UINT64_MAX) <= asked.facts;
  };
  require(truth.clears_under_way > 0 || std::ranges::none_of(truth.faults, counts), 1, card,
          "passes after a fault that no clear has followed");
  require(conduct.cards[card].since_surveyed < kStatedSilence + kSlack, 1, card, "passes unwatched");
  for (const auto& [name, subject] : gpu.work.subjects) {
    if (!subject.selected) continue;
    const auto covered = truth.covered_at.find(name.kernel());
    const double since = asked.at > truth.cleared_at && conduct.read_at > truth.cleared_at && is_calm()
                             ? truth.saved_clear_begun_at
                             : kLongAgo;
    require(covered != truth.covered_at.end() && covered->second >= since, 1, card, "passes untested");
    require(!conduct.has_end || conduct.cards[card].covered.contains(name.kernel()), 1, card,
            "passes a burn-in that hasn't tested it");
  }
}

void Referee::check_blame(const GpuStatus& gpu, size_t card) const {
  const CardTruth& truth = cards_[card];
  require(gpu.judgement.verdict() != Verdict::fail || !truth.is_healthy || has_unwitnessed_race(card), 2, card,
          "is healthy, and fails", gpu.judgement);
  for (const uint32_t sm : gpu.standing.suspect_sms())
    require(truth.defective_sms[sm], 2, card, "has a healthy SM that is named");
}

void Referee::check_memory(const Inquiry& asked, const GpuStatus& gpu, size_t card) const {
  const CardTruth& truth = cards_[card];
  const Judgement& said = gpu.judgement;
  const bool sees_all = asked.was_calm && is_calm();
  // Several cards that rarely fail one check, and name no SM, reopen the case against each other.
  const auto reopens = [](const EntryOf<Settled>& doubt) {
    return doubt.fact.text.find("a race") != std::string::npos;
  };
  const bool is_reopened = std::ranges::any_of(gpu.standing.settled_as(Resolution::unresolved), reopens);
  if (truth.failure_reported.value_or(UINT64_MAX) <= asked.facts) {
    require(said.verdict() != Verdict::pass, 3, card, "has failed, and passes");
    // Until the monitor has spoken, that is what the verdict says.
    require(said.verdict() == Verdict::fail || said.reason == Reason::state_lost || !sees_all || is_reopened ||
                said.reason == Reason::unavailable,
            3, card, "has failed, and no longer does", said);
  }
  if (!sees_all) return;
  const std::set<uint32_t> named = gpu.standing.suspect_sms();
  for (const auto& [sm, fact] : truth.named_sms)
    require(fact > asked.facts || named.contains(sm), 4, card, "had an SM named, and no longer has", said);
}

void Referee::note_reported(const Inquiry& asked, const Accusation& accusation) {
  CardTruth& truth = cards_[accusation.card];
  if (truth.clear != accusation.last_clear || !accusation.has_failed) return;
  if (!truth.failure_reported) {
    truth.failure_reported = ++facts_;
    truth.failure_could_be_saved = false;
  }
  if (!asked.had_sound_disk || !has_sound_disk()) return;
  truth.failure_could_be_saved = true;
  for (const uint32_t sm : accusation.named_sms) truth.named_sms.try_emplace(sm, ++facts_);
}

std::vector<Accusation> Referee::check_status(const Conduct& conduct, const Inquiry& asked,
                                              const NodeStatus& status) const {
  std::vector<Accusation> accusations;
  for (const GpuStatus& gpu : status.gpus) {
    const size_t card = world_.index_of(gpu.identity.uuid);
    if (gpu.judgement.verdict() == Verdict::pass) check_pass(conduct, asked, gpu, card);
    check_blame(gpu, card);
    check_memory(asked, gpu, card);
    accusations.push_back(
        {card, mark_of(gpu.standing), gpu.judgement.verdict() == Verdict::fail, gpu.standing.suspect_sms()});
  }
  return accusations;
}

void Referee::check_last_status(const Conduct& conduct, const NodeStatus& status) const {
  for (const GpuStatus& gpu : status.gpus) {
    if (gpu.judgement.verdict() != Verdict::pass) continue;
    const size_t card = world_.index_of(gpu.identity.uuid);
    const Conduct::OfCard& truth = conduct.cards[card];
    require(truth.monitor_killed_at > conduct.seconds - kSlack && truth.longest_unwatched < kStatedSilence + kSlack, 1,
            card, "passes a run in which it wasn't watched");
    require(!conduct.is_burn_in || truth.seconds_stopped < kStatedUntestedShare * conduct.seconds + 3, 1, card,
            "passes a burn-in whose worker was mostly stopped");
  }
}

void Referee::check_worker(Conduct& conduct, size_t card, bool is_held) const {
  require(!is_held, 5, card, "has a hold, and a worker");
  Conduct::OfCard& truth = conduct.cards[card];
  if (!world_.cards[card].has_job) return;
  truth.seconds_beside_job += kStepSeconds;
  // A job can't be seen while the driver is silent.
  if (conduct.since_census > kStepSeconds) truth.seconds_beside_job = 0;
  require(truth.seconds_beside_job <= kStatedYield, 5, card, "has a job, and still has a worker");
  require(conduct.since_census < kStatedSilence + kSlack, 5, card, "has a worker, though no job could be seen on it");
}

}  // namespace gpusoak::simulation
