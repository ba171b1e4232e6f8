// The rows on the host: what an instruction should give, and what a walk's digest should be.
#pragma once

#include <span>
#include <string>

#include "kernels/instructions/operands.h"

namespace gpusoak {

/// What an approximation's reference gives for operands at which PTX promises nothing.
constexpr Word kUnbounded = 0x7fc0dead;

/// The result for one of these lanes. A row that crosses lanes needs all 32 of a warp. Where PTX leaves bits open, they
/// are Hopper's as far as those are known, and for an approximation it is the true value.
uint64_t host_result(RowId row, std::span<const RowOperands> lanes, uint32_t lane = 0);

/// Whether PTX allows this result, where the host has `expected`.
bool is_allowed(const Row& row, uint64_t expected, uint64_t actual);

/// The operands of one lane of an SM in one step, in their order. All lanes have the same in a uniform row.
std::vector<RowOperands> lane_operands(RowId row, uint64_t step, uint32_t lane);
/// The same for the warp that has this lane: 32 operands for each of the step's results.
std::vector<RowOperands> warp_operands(RowId row, uint64_t step, uint32_t lane);
/// What the host expects of a lane, from a step's operands: its own, or its warp's.
std::vector<uint64_t> host_results(RowId row, std::span<const RowOperands> operands, uint32_t lane);
std::vector<uint64_t> lane_results(RowId row, uint64_t step, uint32_t lane);

/// How many results a lane computes in one pass through the row's loop.
uint32_t round_results(const OperandSpace& space);

/// Adds one step's results to a lane's digest, as the device does.
Word digest_step(RowId row, Word digest, std::span<const uint64_t> results);

/// Consecutive steps of one row's walk. Each lane of each SM makes one digest of them.
struct Leg {
  RowId row = 0;
  uint64_t first_step = 0;
  uint32_t steps = 1;

  bool operator==(const Leg&) const = default;
  uint64_t end() const { return first_step + steps; }
};

/// The host needs up to half a second for one lane of a leg this long.
constexpr uint32_t kLongestLeg = 2048;

/// What a lane delivers. A uniform row has to end in such a step, or the compiler takes it off the uniform datapath.
GPUSOAK_SHARED constexpr Word lane_digest(Word digest, uint32_t lane) { return digest ^ lane; }

Word host_digest(const Leg& leg, uint32_t lane);

/// In hex, and as many as the row reads.
std::vector<std::string> operand_texts(const Row& row, const RowOperands& operands);
std::string result_text(const Row& row, uint64_t result);

}  // namespace gpusoak
