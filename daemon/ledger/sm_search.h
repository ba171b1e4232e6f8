// Finds the SM that a library's or a capsule's failures follow. Their results carry no SM, so one failing trial runs
// again with some SMs closed. Workers only count; what to close next, and what has been shown, follow from the counts.
//
// A failure rules out the SMs that were closed. Trials without one only say where to look next. So an SM is named once
// every other has been ruled out, and closing it alone has stopped the failures while closing another has not.
#pragma once

#include "daemon/ledger/incident.h"
#include "kernels/device/device.h"

namespace gpusoak {

struct PlacedTally {
  Placement closed = {};
  Tally tally = {};
  uint32_t failing_batches = 0;
  uint32_t refusals = 0;  ///< batches that the fence didn't outlast, which aren't in the tally
};

struct SmSearch {
  TrialRecord trial = {};  ///< the first that failed
  uint32_t sm_count = 0;
  std::vector<PlacedTally> placements = {};

  PlacedTally at(const Placement& closed) const;
  SmSearch& operator+=(const SmSearch& more);
};

struct SearchState {
  enum Kind { under_way, found, no_single_sm, unconfinable };
  Kind kind = under_way;
  Placement closed = {};  ///< for the next batch, or else the one SM that was found
  Tally with = {};        ///< that SM, and another one closed
  Tally without = {};
};

SearchState state_of(const SmSearch& search);

}  // namespace gpusoak
