#include "daemon/ledger/ledger.h"

#include <algorithm>
#include <utility>

namespace gpusoak {
namespace {

template <class... Kinds>
bool is_one_of(const LedgerEntry& entry) {
  return (std::holds_alternative<Kinds>(entry.fact) || ...);
}

std::optional<std::string> suspicion_of(const LedgerEntry& entry) {
  if (const auto* suspected = std::get_if<Suspected>(&entry.fact)) return suspected->id;
  if (const auto* settled = std::get_if<Settled>(&entry.fact)) return settled->id;
  return std::nullopt;
}

bool closes(const LedgerEntry& later, const LedgerEntry& earlier) {
  if (is_one_of<Cleared>(later)) return !is_one_of<Found, Gone, Blind, Judged>(earlier);
  if (is_one_of<Found>(later) && is_one_of<Gone>(earlier)) return true;
  if (is_one_of<Settled>(later) && suspicion_of(later) == suspicion_of(earlier)) return true;
  return !is_one_of<Suspected>(later) && topic_of(later.fact) == topic_of(earlier.fact);
}

/// Whether the entry stays in the standing. One that only closes another, or voids coverage, goes to the history alone.
bool stays_at_hand(const LedgerEntry& entry) {
  return is_one_of<Settled, Missed>(entry) ? accuses(entry) : !is_one_of<Voided>(entry);
}

void void_coverage(Standing& standing, const Voided& voided) {
  for (auto& [subject, total] : standing.totals) {
    if (!voided.checks.empty() && std::ranges::count(voided.checks, subject.kernel) == 0) continue;
    total.covered_at = total.tested_at = 0;
    total.covered_by = 0;
  }
}

/// An incident is also read apart from its standing, so it is stored with a copy of its diagnosis.
void write_diagnoses(Standing& standing) {
  std::vector<Incident> diagnosed = standing.diagnosed_incidents();
  if (std::ranges::equal(diagnosed, standing.incidents, {}, &Incident::diagnosis, &Incident::diagnosis)) return;
  standing.incidents = std::move(diagnosed);
  ++standing.revision;
}

void start_again(Standing& standing) {
  write_diagnoses(standing);
  std::erase_if(standing.totals, [](const auto& entry) { return entry.second.walked.empty(); });
  for (auto& [subject, total] : standing.totals) {
    total = {.walked = std::move(total.walked)};
    for (auto& [instruction, position] : total.walked) position.counted_from = position.step;
  }
  ++standing.revision;
  std::vector<Incident>& incidents = standing.incidents;
  // Incidents of earlier clears go first, then the latest: the first ones of a failure show best how it began.
  while (incidents.size() > kClearedIncidents)
    incidents.erase(incidents.front().cleared ? incidents.begin() : incidents.end() - 1);
  for (Incident& incident : incidents) incident.cleared = true;
}

/// Returns whether there is a new one.
bool name_suspects(Evidence& evidence) {
  const size_t before = evidence.named_sms.size();
  const std::vector<uint32_t> suspects = diagnose(evidence).value_or(Diagnosis()).suspect_sms;
  evidence.named_sms.insert(suspects.begin(), suspects.end());
  return evidence.named_sms.size() > before;
}

template <class Kind, class Test>
bool has(const Standing& standing, Test test) {
  return std::ranges::any_of(standing.entries, [&](const LedgerEntry& entry) {
    const auto* fact = std::get_if<Kind>(&entry.fact);
    return fact != nullptr && test(*fact);
  });
}

}  // namespace

std::vector<EntryOf<Settled>> Standing::settled_as(Resolution resolution) const {
  std::vector<EntryOf<Settled>> found = all<Settled>();
  std::erase_if(found, [&](const EntryOf<Settled>& entry) { return entry.fact.resolution != resolution; });
  return found;
}

bool Standing::has_failed() const {
  return has<Settled>(*this, [](const Settled& settled) { return settled.resolution == Resolution::convicted; });
}

bool Standing::is_blind() const {
  return has<Blind>(*this, [](const Blind& blind) { return !blind.over; });
}

bool Standing::is_retired() const {
  return has<Gone>(*this, [](const Gone& gone) { return gone.retired; });
}

const Total& Standing::total_of(const SubjectName& subject) const {
  static const Total none;
  const auto found = totals.find(subject);
  return found == totals.end() ? none : found->second;
}

uint64_t Standing::incident_count() const {
  uint64_t count = 0;
  for (const auto& [subject, total] : totals) count += total.incidents;
  return count;
}

std::optional<Incident> Standing::incident(const std::string& id) const {
  const auto found = std::ranges::find(incidents, id, &Incident::id);
  return found == incidents.end() ? std::nullopt : std::optional(*found);
}

std::vector<Incident> Standing::diagnosed_incidents() const {
  std::vector<Incident> diagnosed = incidents;
  for (const auto& [subject, total] : totals) {
    const std::optional<Diagnosis> diagnosis = diagnose(total.evidence);
    if (!diagnosis) continue;
    for (Incident& incident : diagnosed) {
      if (incident.mismatch && !incident.cleared && incident.kernel == subject.kernel) incident.diagnosis = diagnosis;
    }
  }
  return diagnosed;
}

std::set<uint32_t> Standing::suspect_sms() const {
  std::set<uint32_t> sms;
  for (const auto& [subject, total] : totals)
    sms.insert(total.evidence.named_sms.begin(), total.evidence.named_sms.end());
  return sms;
}

std::map<uint32_t, uint64_t> Standing::wrong_tiles_by_sm() const {
  Concentration all;
  for (const auto& [subject, total] : totals) all += total.evidence.by_sm;
  return all.wrong_by_place();
}

WalkPositions Standing::walked() const {
  WalkPositions all;
  for (const auto& [subject, total] : totals) all.insert(total.walked.begin(), total.walked.end());
  return all;
}

void Journal::add(LedgerEntry entry) {
  if (is_one_of<Cleared, Voided>(entry)) open_counts_.clear();
  if (const auto* counted = std::get_if<Counted>(&entry.fact)) {
    const auto [open, is_new] = open_counts_.try_emplace({entry.target, counted->subject}, entries_.size());
    if (!is_new && day_of(entries_[open->second].time) == day_of(entry.time)) {
      std::get<Counted>(entries_[open->second].fact).more += counted->more;
      return;
    }
    open->second = entries_.size();
  }
  entries_.push_back(std::move(entry));
}

std::vector<LedgerEntry> Journal::take() {
  open_counts_.clear();
  return std::exchange(entries_, {});
}

void Ledger::append(LedgerEntry entry) {
  Standing& standing = standings_[entry.target];
  if (const auto* counted = std::get_if<Counted>(&entry.fact)) {
    Total& total = standing.totals[counted->subject];
    total += counted->more;
    if (counted->more.evidence.failures > 0) urgent_ |= name_suspects(total.evidence);
    return journal_.add(std::move(entry));
  }
  if (const auto* voided = std::get_if<Voided>(&entry.fact)) void_coverage(standing, *voided);
  if (is_one_of<Cleared>(entry)) start_again(standing);
  std::erase_if(standing.entries, [&](const LedgerEntry& earlier) { return closes(entry, earlier); });
  if (stays_at_hand(entry)) standing.entries.push_back(entry);
  urgent_ |= !is_one_of<Judged, Blind>(entry);
  journal_.add(std::move(entry));
}

void Ledger::keep(Incident incident) {
  Standing& standing = standings_[incident.card.uuid];
  std::vector<Incident>& incidents = standing.incidents;
  ++standing.revision;
  if (const auto known = std::ranges::find(incidents, incident.id, &Incident::id); known != incidents.end()) {
    if (!known->cleared) *known = std::move(incident);
    return;
  }
  const auto cleared = std::ranges::count_if(incidents, &Incident::cleared);
  if (incidents.size() - static_cast<size_t>(cleared) >= kFirstIncidents + kLatestIncidents) {
    // The only incident of a check or an instruction stays, if another can go.
    const auto has_its_like = [&](const Incident& one) {
      const auto is_alike = [&](const Incident& other) {
        return other.kernel == one.kernel && other.instruction == one.instruction;
      };
      return std::count_if(incidents.begin() + cleared, incidents.end(), is_alike) > 1;
    };
    const auto oldest = incidents.begin() + cleared + kFirstIncidents;
    const auto spare = std::find_if(oldest, incidents.end(), has_its_like);
    incidents.erase(spare != incidents.end() ? spare : oldest);
  }
  incidents.push_back(std::move(incident));
}

Update Ledger::take_update() {
  urgent_ = false;
  for (auto& [target, standing] : standings_) write_diagnoses(standing);
  Update update{journal_.take(), standings_};
  std::erase_if(update.standings, [](const auto& target) { return target.second.entries.empty(); });
  return update;
}

}  // namespace gpusoak
