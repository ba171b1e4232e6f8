#include "daemon/worker/walk_faults.h"

#include <algorithm>
#include <thread>

namespace gpusoak {

std::optional<Fault> WalkFaults::fault_in(const Leg& leg) const {
  const Row& row = row_of(leg.row);
  for (const auto& [fault, gpu, kernel, link, instruction] : injections_) {
    // A hang or a crash of a whole check comes in its other trials, which have an owner.
    const bool is_in_data = fault.kind != FaultKind::hang && fault.kind != FaultKind::crash;
    const bool means_row =
        instruction.empty() ? is_in_data && (kernel.empty() || kernel == check_name(row)) : instruction == row.name;
    if (means_row) return Dice(leg.first_step, leg.row).unit() < fault.rate ? std::optional(fault) : std::nullopt;
  }
  return std::nullopt;
}

uint32_t WalkFaults::plant(std::span<const Leg> legs, Digests& digests, std::chrono::duration<double> hang_time) {
  uint32_t planted = 0;
  for (size_t index = 0; index < legs.size() && !digests.copies.empty(); ++index) {
    const Leg& leg = legs[index];
    const std::optional<Fault> fault = fault_in(leg);
    if (!fault) continue;
    if (fault->kind == FaultKind::crash) throw DeviceError("a planted device trap", DeviceError::Cause::kernel);
    if (fault->kind == FaultKind::hang) {
      std::this_thread::sleep_for(hang_time);
      return planted + 1;
    }
    const auto copy = fault->sm != kNoSm
                          ? std::ranges::find(digests.copies, fault->sm, &Digests::Copy::sm)
                          : digests.copies.begin() + sms_.below(static_cast<uint32_t>(digests.copies.size()));
    if (copy == digests.copies.end()) continue;
    Dice dice(salt_, leg.row);
    corrupt(fault->kind, copy->words[index * digests.lanes + mix(leg.row) % digests.lanes], dice);
    ++planted;
  }
  return planted;
}

void WalkFaults::plant(const Leg& leg, uint32_t sm, std::span<uint64_t> results) const {
  const std::optional<Fault> fault = fault_in(leg);
  if (!fault || results.empty() || (fault->sm != kNoSm && fault->sm != sm)) return;
  uint64_t& result = results[mix(leg.first_step) % results.size()];
  auto low = static_cast<Word>(result);
  Dice dice(salt_, leg.row);
  corrupt(fault->kind, low, dice);
  result = result >> 32 << 32 | low;
}

}  // namespace gpusoak
