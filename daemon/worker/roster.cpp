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

}  // namespace gpusoak
