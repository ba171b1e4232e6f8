#include "daemon/ledger/ledger.h"

#include <algorithm>
#include <utility>

namespace gpusoak {
namespace {

std::optional<std::string> suspicion_of(const LedgerEntry& entry) {
  if (const auto* suspected = std::get_if<Suspected>(&entry.fact)) return suspected->id;
  if (const auto* settled = std::get_if<Settled>(&entry.fact)) return settled->id;
  return std::nullopt;
}

bool closes(const LedgerEntry& later, const LedgerEntry& earlier) {
  if (is_one_of<Cleared>(later)) return !is_one_of<Found, Gone, Blind, Judged, LogRead>(earlier);
  if (is_one_of<Found>(later) && is_one_of<Gone>(earlier)) return true;
  if (is_one_of<Suspected>(later)) return is_one_of<Suspected>(earlier) && suspicion_of(later) == suspicion_of(earlier);
  if (is_one_of<Settled>(later) && suspicion_of(later) == suspicion_of(earlier)) return true;
  return topic_of(later.fact) == topic_of(earlier.fact);
}

/// Whether the entry stays in the standing. One that only closes another, voids coverage or is a note goes to the
/// history alone.
bool stays_at_hand(const LedgerEntry& entry) {
  return is_one_of<Settled, Missed>(entry) ? accuses(entry) : !is_one_of<Voided, Noted>(entry);
}

void void_coverage(Standing& standing, const Voided& voided) {
  for (auto& [subject, total] : standing.totals) {
    if (!voided.checks.empty() && std::ranges::count(voided.checks, subject.kernel()) == 0) continue;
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

void name_suspects(Evidence& evidence) {
  const std::vector<uint32_t> suspects = diagnose(evidence).value_or(Diagnosis()).suspect_sms;
  evidence.named_sms.insert(suspects.begin(), suspects.end());
}

void add_entry(Standing& standing, const LedgerEntry& entry) {
  if (const auto* counted = std::get_if<Counted>(&entry.fact)) {
    Total& total = standing.totals[counted->subject];
    total += counted->more;
    if (!counted->more.evidence.is_empty()) name_suspects(total.evidence);
    return;
  }
  if (const auto* voided = std::get_if<Voided>(&entry.fact)) void_coverage(standing, *voided);
  if (is_one_of<Cleared>(entry)) start_again(standing);
  std::erase_if(standing.entries, [&](const LedgerEntry& earlier) { return closes(entry, earlier); });
  if (stays_at_hand(entry)) standing.entries.push_back(entry);
}

void add_incident(Standing& standing, Incident incident) {
  std::vector<Incident>& incidents = standing.incidents;
  ++standing.revision;
  if (const auto known = std::ranges::find(incidents, incident.id, &Incident::id); known != incidents.end()) {
    if (!known->cleared) *known = std::move(incident);
    return;
  }
  const auto cleared = std::ranges::count_if(incidents, &Incident::cleared);
  if (incident.cleared) {
    if (static_cast<size_t>(cleared) < kClearedIncidents)
      incidents.insert(incidents.begin() + cleared, std::move(incident));
    return;
  }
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

/// Each process has a monitor of its own, and goes by what that one sees.
bool is_of_own_watch(const LedgerEntry& entry) { return is_one_of<Found, Gone, Blind, EccBaseline, Judged>(entry); }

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
      if (incident.mismatch && !incident.cleared && incident.kernel == subject.kernel()) incident.diagnosis = diagnosis;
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

bool Standing::lists(const Incident& incident) const {
  return std::ranges::count(incidents, incident.id, &Incident::id) > 0;
}

std::vector<LedgerEntry> entries_of(const Standings& standings) {
  std::vector<LedgerEntry> entries;
  for (const auto& [target, standing] : standings) std::ranges::copy(standing.entries, std::back_inserter(entries));
  return entries;
}

Standings with_journal(Standings standings, const Journal& journal) {
  for (const LedgerEntry& entry : journal.entries()) add_entry(standings[entry.target], entry);
  for (const Incident& incident : journal.incidents()) add_incident(standings[incident.card.uuid], incident);
  for (auto& [target, standing] : standings) write_diagnoses(standing);
  return standings;
}

void Ledger::append(LedgerEntry entry) {
  Standing& standing = standings_[entry.target];
  auto* const counted = std::get_if<Counted>(&entry.fact);
  const bool may_name = counted != nullptr && !counted->more.evidence.is_empty();
  const size_t named_before = may_name ? standing.total_of(counted->subject).evidence.named_sms.size() : 0;
  add_entry(standing, entry);
  is_urgent_ |= !is_one_of<Judged, Blind, Counted, Noted, LogRead>(entry);
  if (may_name && standing.total_of(counted->subject).evidence.named_sms.size() > named_before) {
    // The state gets sums, which need not single out the same SMs.
    counted->more.evidence.named_sms = standing.total_of(counted->subject).evidence.named_sms;
    is_urgent_ = true;
  }
  journal_.add(std::move(entry));
}

void Ledger::keep(Incident incident) {
  const std::string uuid = incident.card.uuid;
  Standing& standing = standings_[uuid];
  add_incident(standing, incident);
  journal_.keep(std::move(incident));
  journal_.drop_incidents([&](const Incident& kept) { return kept.card.uuid == uuid && !standing.lists(kept); });
}

void Ledger::rebase(OthersChanges changes) {
  journal_.meet_clears(changes.cleared);
  is_urgent_ |= journal_.has_accusation();
  Standings merged = with_journal(std::move(changes.standings), journal_);
  for (auto& [target, own] : standings_) {
    Standing& standing = merged[target];
    std::erase_if(standing.entries, is_of_own_watch);
    std::ranges::copy_if(own.entries, std::back_inserter(standing.entries), is_of_own_watch);
  }
  for (auto& [target, standing] : merged) standings_[target] = std::move(standing);
}

}  // namespace gpusoak
