// How hard each instruction has been tried on a card, from its standing.
#pragma once

#include "daemon/report/status.h"

namespace gpusoak {

struct InstructionStatus {
  const Row& row;
  WalkPosition position;
  std::vector<uint32_t> suspect_sms;  ///< those of its check's suspects that were wrong in it
  std::set<uint32_t> wrong_lanes;

  double exposure() const { return exposure_seconds(row, position.counted_steps()); }
};

/// Those that the card has, of the selected checks.
std::vector<InstructionStatus> instructions_of(const GpuStatus& gpu);

}  // namespace gpusoak
