// Which of the selected checks and reproducers a card can run.
#pragma once

#include "daemon/protocol/messages.h"
#include "kernels/plan/planner.h"

namespace gpusoak {

struct Roster {
  std::vector<Subject> subjects = {};  ///< every correct form of each check, and the reproducers
  std::vector<Subject> faulting = {};  ///< reproducers that would raise an Xid here
  std::vector<RowId> rows = {};        ///< of the checks
  Ready ready = {};
};

Roster make_roster(const Card& card, std::span<const SubjectName> selected);

}  // namespace gpusoak
