#include "daemon/ledger/verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace gpusoak {
namespace {

/// How far the clock may be set back before what it dated counts as from the future.
constexpr double kClockSlack = 60;
constexpr double kUntestedShare = 0.2;
constexpr double kUntestedSlack = 1;

bool is_of_this_burn_in(uint64_t run, const Situation& given) { return given.burn_in && given.burn_in->run == run; }

UnixTime covered_at(const Standing& card, const std::string& check, UnixTime now) {
  const UnixTime time = card.total_of({check}).covered_at;
  return time <= now + kClockSlack ? time : 0;
}

std::optional<Judgement> conviction(const Standing& card) {
  const std::vector<EntryOf<Settled>> convictions = card.settled_as(Resolution::convicted);
  if (convictions.empty()) return std::nullopt;
  const Settled& first = convictions.front().fact;
  return Judgement{named<Reason>(name_of(first.kind)).value_or(Reason::mismatch), first.text};
}

std::optional<Judgement> missed_limit(const Standing& card) {
  const std::vector<EntryOf<Missed>> missed = card.all<Missed>();
  if (missed.empty()) return std::nullopt;
  constexpr size_t kNamed = 3;
  std::vector<std::string> texts;
  for (size_t i = 0; i < std::min(kNamed, missed.size()); ++i) texts.push_back(missed[i].fact.text);
  if (missed.size() > kNamed) texts.push_back(fmt::format("it misses {} more limits", missed.size() - kNamed));
  return Judgement{Reason::below_spec, join(texts, "; ")};
}

std::optional<Judgement> absence(const Standing& card, const Situation& given) {
  if (given.present) return std::nullopt;
  if (!given.node_problem.empty()) return Judgement{Reason::unavailable, given.node_problem};
  const GpuIdentity id = card.latest<Found>().value_or(EntryOf<Found>()).fact.identity;
  return Judgement{
      Reason::missing,
      fmt::format("the card from PCI slot {} is gone; if it was removed on purpose, run: gpusoak clear --gpus {}",
                  id.pci, id.uuid)};
}

std::optional<Judgement> lost_state(const Standing& card, const Standing& node) {
  const auto loss = node.latest<StateLost>();
  const auto cleared = card.latest<Cleared>();
  if (!loss || (cleared && cleared->fact.state_lost_at == loss->time)) return std::nullopt;
  return Judgement{Reason::state_lost, loss->fact.why};
}

/// Hangs and a library's errors lapse after an hour, but not within the burn-in that met them.
bool has_lapsed(const EntryOf<Settled>& entry, const Situation& given) {
  const bool lapses = entry.fact.kind == IncidentKind::hang || entry.fact.kind == IncidentKind::library_error;
  return lapses && !is_recent(entry.time, given.now) && !is_of_this_burn_in(entry.run, given);
}

std::optional<Judgement> suspicion(const Standing& card, const Situation& given) {
  if (const auto open = card.latest<Suspected>())
    return Judgement{Reason::unresolved, open->fact.text + "; this is neither confirmed nor explained yet"};
  constexpr std::pair<Resolution, Reason> kDoubts[] = {{Resolution::needs_reset, Reason::needs_reset},
                                                       {Resolution::dissent, Reason::unresolved},
                                                       {Resolution::unresolved, Reason::unresolved},
                                                       {Resolution::software, Reason::software_suspected},
                                                       {Resolution::hung_once, Reason::hung}};
  for (const auto& [resolution, reason] : kDoubts) {
    for (const EntryOf<Settled>& entry : card.settled_as(resolution)) {
      if (!has_lapsed(entry, given)) return Judgement{reason, entry.fact.text};
    }
  }
  return std::nullopt;
}

const char* recovery_text(double action) {
  // nvmlDeviceGpuRecoveryAction_t
  if (action == 2) return "the driver asks for a reboot of the node";
  if (action == 3) return "the driver asks that all traffic between GPUs be stopped, and may then ask for a reset";
  if (action == 4) return "the driver asks that the GPU's jobs be drained, and then for a reset";
  if (action > 4) return "the driver asks for a recovery that is newer than this gpusoak; nvidia-smi -q names it";
  return "the driver asks for a reset of the GPU";
}

std::optional<Judgement> drivers_request(const Telemetry& telemetry) {
  if (const double action = telemetry.get(Reading::recovery_action).value_or(0); action > 0)
    return Judgement{Reason::needs_reset, recovery_text(action)};
  if (telemetry.is_raised(Reading::page_retirement_pending))
    return Judgement{Reason::needs_reset,
                     "the driver has found a bad memory page, and needs a GPU reset to stop using it"};
  if (telemetry.is_raised(Reading::repair_pending))
    return Judgement{Reason::needs_reset,
                     "the driver needs a GPU reset to replace a memory channel or a cluster of SMs"};
  if (telemetry.is_raised(Reading::row_remap_pending))
    return Judgement{Reason::remap_pending,
                     "the driver has found a bad memory row, and needs a GPU reset to replace it"};
  return std::nullopt;
}

std::optional<Judgement> blindness(const Standing& card, const Situation& given) {
  const auto spell = card.latest<Blind>();
  if (!spell) return std::nullopt;
  if (!spell->fact.over) return Judgement{Reason::unwatched, "its health can't be read: " + spell->fact.why};
  if (!is_of_this_burn_in(spell->run, given)) return std::nullopt;
  return Judgement{Reason::unwatched, "its health couldn't be read for a part of this burn-in: " + spell->fact.why};
}

std::optional<Judgement> obstacle(const Situation& given) {
  if (given.obstacle.empty()) return std::nullopt;
  return Judgement{Reason::unavailable, given.obstacle};
}

std::string untested_text(std::vector<std::string> checks) {
  constexpr size_t kNamed = 3;
  const size_t count = checks.size();
  checks.resize(std::min(count, kNamed));
  return fmt::format("these checks haven't covered the whole GPU yet: {}{}", join(checks),
                     count > kNamed ? fmt::format(" and {} more", count - kNamed) : "");
}

std::string heat_text(const Situation& given) {
  return fmt::format("too hot: testing pauses at {:.0f} C", given.too_hot_from);
}

std::optional<Judgement> shortfall(const BurnIn& run, const Situation& given) {
  if (run.seconds_untested <= std::max(kUntestedSlack, kUntestedShare * run.seconds)) return std::nullopt;
  const std::string text = fmt::format("it was not under test for {} of {}", duration_text(run.seconds_untested),
                                       duration_text(run.seconds));
  return Judgement{Reason::untested, run.seconds_cooling > 0 ? heat_text(given) + ", so " + text : text};
}

/// For a card that nothing speaks against: whether enough speaks for it.
Judgement sufficiency(const Standing& card, const Situation& given) {
  const std::vector<std::string> untested = untested_checks(card, given);
  const bool kept_from_testing =
      given.burn_in ? given.burn_in->shared : given.activity == Activity::yielded && !untested.empty();
  if (kept_from_testing) return {Reason::busy, "another process was using the GPU"};
  if (!given.holds.empty() && (given.burn_in || !untested.empty()))
    return {Reason::busy, "paused by " + join(given.holds)};
  if (given.burn_in && given.burn_in->interrupted)
    return {Reason::untested, "interrupted after " + duration_text(given.burn_in->seconds)};
  if (given.checks.empty() && given.links == LinkCover::none_needed)
    return {Reason::untested, "no check is selected that this card can run"};
  if (!untested.empty() && given.activity == Activity::cooling)
    return {Reason::untested, heat_text(given) + ", so it has no full pass"};
  if (!untested.empty()) return {Reason::untested, untested_text(untested)};
  if (!given.surveyed) return {Reason::unwatched, "its health hasn't been read yet"};
  if (const auto too_short = given.burn_in ? shortfall(*given.burn_in, given) : std::nullopt) return *too_short;
  if (given.links == LinkCover::awaited)
    return {Reason::untested, "its links to the other GPUs haven't all been tested"};
  if (!given.unmeasured.empty()) return {Reason::untested, given.unmeasured};
  return {Reason::none};
}

}  // namespace

bool is_recent(UnixTime time, UnixTime now) { return std::abs(now - time) < kLapseSeconds; }

std::optional<Judgement> corrupt_link(const Standing& card) {
  for (const auto& [open, time, run] : card.all<Suspected>()) {
    if (open.kind == IncidentKind::link_mismatch) return Judgement{Reason::link_mismatch, open.text};
  }
  return std::nullopt;
}

bool needs_drain(const Standing& card, const Situation& given) {
  // A reboot has reset the card, even if no daemon has looked at it since.
  const auto is_of_this_boot = [&](const EntryOf<Settled>& request) { return request.fact.boot == given.boot; };
  return conviction(card) || missed_limit(card) || corrupt_link(card) || drivers_request(given.telemetry) ||
         std::ranges::any_of(card.settled_as(Resolution::needs_reset), is_of_this_boot);
}

UnixTime last_pass(const Standing& card, const Situation& given) {
  std::optional<UnixTime> oldest;
  for (const std::string& check : given.checks) {
    const UnixTime time = covered_at(card, check, given.now);
    oldest = std::min(time, oldest.value_or(time));
  }
  return oldest.value_or(0);
}

std::vector<std::string> untested_checks(const Standing& card, const Situation& given) {
  std::vector<std::string> checks = given.checks;
  std::erase_if(checks, [&](const std::string& check) {
    if (given.burn_in) return is_of_this_burn_in(card.total_of({check}).covered_by, given);
    const UnixTime time = covered_at(card, check, given.now);
    return time > 0 && given.now - time <= given.max_age;
  });
  return checks;
}

Judgement judge(const Standing& card, const Standing& node, const Situation& given) {
  for (const std::optional<Judgement>& objection :
       {conviction(card), missed_limit(card), absence(card, given), lost_state(card, node), suspicion(card, given),
        drivers_request(given.telemetry), blindness(card, given), obstacle(given)}) {
    if (objection) return *objection;
  }
  return sufficiency(card, given);
}

}  // namespace gpusoak
