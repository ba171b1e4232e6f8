#include "daemon/worker/roster.h"

#include <algorithm>

#include "kernels/plan/launch_space.h"

namespace gpusoak {

Roster make_roster(const Card& card, std::span<const SubjectName> selected) {
  Roster roster{.ready = {.card = card}};
  for (const SubjectName& name : selected) {
    const Kernel& kernel = name.code();
    if (!kernel.applies(card.architecture)) continue;
    if (std::string need = card.simulated ? "" : kernel.needs.missing(card.architecture); !need.empty()) {
      roster.ready.lacking[name.kernel()] = std::move(need);
      continue;
    }
    if (name.is_check()) std::ranges::copy(rows_of(name.kernel(), card.architecture), std::back_inserter(roster.rows));
    if (kernel.library)
      roster.ready.libraries[name.kernel()] =
          kernel.library->name + " " + (card.simulated ? "(simulated)" : kernel.library->version());
    for (const Form* const form : name.forms())
      (may_fault(card, *form) ? roster.faulting : roster.subjects).push_back({&kernel, form});
  }
  return roster;
}

std::optional<Fault> fault_for(const Job& job, std::span<const Injection> injections) {
  if (job.form->is_reproducer()) return std::nullopt;
  for (const Injection& injection : injections) {
    if (!injection.instruction.empty()) continue;
    if (injection.kernel.empty() || injection.kernel == job.kernel->name) return injection.fault;
  }
  return std::nullopt;
}

}  // namespace gpusoak
