#include "daemon/ledger/blame.h"

#include <fmt/core.h>

namespace gpusoak {
namespace {

/// Long enough for a GPU to end its batch and compute the largest golden twice.
constexpr double kOpinionSeconds = 6;
/// Long enough for a GPU that started later to reach the same capsule.
constexpr double kWitnessSeconds = 60;

bool awaits_opinions(const CaseFacts& facts) {
  return facts.agreed + facts.disagreed < facts.asked && facts.age < kOpinionSeconds;
}

/// A race in software needn't show on every card, and two cards hardly ever share a defect. So one that goes wrong
/// alike outranks any that don't.
bool others_agree(const CaseFacts& facts) { return facts.agreed > 0; }

Blame blame_card(const CaseFacts& facts) { return {Resolution::convicted, facts.suspicion.text}; }

/// With no other GPU to ask, a library is blamed only if it is always wrong alike where gpusoak's own code is right.
std::optional<Blame> blame_library_or_card(const CaseFacts& facts) {
  if (!facts.repeats || facts.own_checks == OwnChecks::wrong) return blame_card(facts);
  if (facts.own_checks == OwnChecks::not_finished) return std::nullopt;
  const std::string symptom =
      fmt::format("{} gives the same wrong bits in every trial of {}", facts.library, facts.suspicion.trial.kernel);
  if (facts.own_checks == OwnChecks::none_exist)
    return Blame{Resolution::unresolved, symptom +
                                             "; none of gpusoak's own checks reaches the units that it uses, so "
                                             "run it with another GPU of this model, or with another version"};
  if (facts.own_checks == OwnChecks::none_selected)
    return Blame{Resolution::unresolved,
                 symptom + "; select all checks, so that gpusoak's own can tell the library from the card"};
  return Blame{
      Resolution::software,
      symptom + ", and gpusoak's own checks of that format pass on every SM; suspect the library or the driver"};
}

/// A card can't be its own witness: a defect that is always a little wrong looks like a library's order of summation.
Blame blame_order_or_card(const CaseFacts& facts) {
  if (others_agree(facts)) return blame_on_order(facts.suspicion);
  if (facts.disagreed > 0) return blame_card(facts);
  return {Resolution::unresolved,
          facts.suspicion.text +
              "; that is as small as rounding, and no other GPU could show whether the library does so everywhere"};
}

std::optional<Blame> blame_capsule_or_card(const CaseFacts& facts, const CapsuleWitnesses& witnesses) {
  const std::string& text = facts.suspicion.text;
  if (!witnesses.differ.empty())
    return Blame{Resolution::unresolved,
                 fmt::format("{}; it differs on {} too, so suspect the capsule", text, join(witnesses.differ))};
  if (others_agree(facts)) return blame_on_shared_software(facts);
  if (facts.needs_one_sm) return blame_card(facts);
  // Some kernels add in another order so rarely that qualifying misses it.
  if (facts.like_rounding)
    return Blame{Resolution::unresolved,
                 text + "; that is as small as rounding or only a change of places, so it may be the capsule's own"};
  if (witnesses.is_awaited && facts.age < kWitnessSeconds) return std::nullopt;
  if (witnesses.may_be_rare)
    return Blame{Resolution::unresolved,
                 text + "; test for longer, until an SM is named or the node's other GPUs have run it often enough"};
  if (witnesses.has_reproduced) return blame_card(facts);
  return Blame{Resolution::unresolved,
               text + "; no other GPU has confirmed the recording, so run gpusoak qualify on another one"};
}

std::optional<Blame> blame_for_mismatch(const CaseFacts& facts) {
  if (awaits_opinions(facts)) return std::nullopt;
  if (facts.capsule) return blame_capsule_or_card(facts, *facts.capsule);
  if (facts.like_rounding) return blame_order_or_card(facts);
  if (others_agree(facts)) return blame_on_shared_software(facts);
  if (facts.needs_one_sm) return blame_card(facts);
  if (!facts.fellows.empty() && !facts.repeats) return blame_on_race(facts.suspicion.text, facts.fellows);
  // A race in a library that has shown on other cards need not show there again.
  const bool is_refuted = facts.disagreed > 0 && (facts.library.empty() || facts.repeats);
  if (facts.is_blamed_on_software_elsewhere && !is_refuted && facts.own_checks != OwnChecks::wrong)
    return Blame{Resolution::software, facts.suspicion.text + "; software is blamed for that check on another GPU too"};
  if (facts.disagreed > 0) return blame_card(facts);
  if (!facts.library.empty()) return blame_library_or_card(facts);
  if (facts.earlier == Resolution::software) return Blame{Resolution::software, facts.suspicion.text};
  return blame_card(facts);
}

std::optional<Blame> blame_for_crash_or_link(const CaseFacts& facts) {
  const std::string& text = facts.suspicion.text;
  if (facts.disturbance)
    return Blame{Resolution::explained, fmt::format("{}; it isn't blamed, because {}", text, *facts.disturbance)};
  if (awaits_opinions(facts) || !facts.node_seen_since) return std::nullopt;
  if (others_agree(facts)) return blame_on_shared_software(facts);
  if (!facts.companions.empty()) {
    return Blame{Resolution::unresolved,
                 fmt::format("{}; {} had such an error at about the same time, so look for a common cause", text,
                             join(facts.companions))};
  }
  if (facts.disagreed == 0 && facts.earlier) return Blame{*facts.earlier, text};
  return blame_card(facts);
}

}  // namespace

Blame blame_on_shared_software(const CaseFacts& facts) {
  const char* const what = facts.suspicion.kind == IncidentKind::crash ? "crashed on the same trial"
                           : facts.library.empty()                     ? "gave the same wrong bits"
                                                                       : "got the same trial wrong";
  return {Resolution::software,
          fmt::format("{} GPUs {} in {}; suspect the driver, {} or gpusoak", facts.agreed + 1, what,
                      facts.suspicion.trial.kernel, facts.library.empty() ? "a library" : facts.library)};
}

Blame blame_on_race(const std::string& text, std::span<const std::string> fellows) {
  return {Resolution::unresolved,
          fmt::format(
              "{}; that check has rare failures on {} too, so look for a common cause, such as a race in the driver",
              text, join(fellows))};
}

Blame blame_on_order(const Suspected& suspicion) {
  return {Resolution::explained,
          fmt::format("the library's order of summation in {} isn't fixed, as two GPUs show", suspicion.trial.kernel)};
}

std::optional<Blame> assign_blame(const CaseFacts& facts) {
  return facts.suspicion.kind == IncidentKind::mismatch ? blame_for_mismatch(facts) : blame_for_crash_or_link(facts);
}

}  // namespace gpusoak
