// What the supervisor is told about a wrong digest of the walk.
#pragma once

#include "daemon/protocol/messages.h"

namespace gpusoak {

struct WrongResult {
  RowOperands operands;
  uint64_t expected;
  uint64_t actual;
};

struct WalkMismatch {
  Leg leg;
  uint32_t lane;
  Word expected;  ///< the digest
  Word actual;
  uint32_t sm;
  std::optional<WrongResult> single = {};  ///< if reruns could narrow it that far
  bool is_of_majority = false;
};

/// Wrong digests of one instruction, by SM. `exposed` has all SMs that took part.
Evidence walk_evidence(RowId row, uint64_t failures, const std::map<uint32_t, uint32_t>& wrong_by_sm,
                       std::span<const uint32_t> exposed);

Result result_of(const WalkMismatch& found, const Tally& tally, const std::map<uint32_t, uint32_t>& wrong_by_sm,
                 std::span<const uint32_t> exposed);

}  // namespace gpusoak
