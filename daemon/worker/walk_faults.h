// Planted faults in a walk. Real and simulated GPUs share this step, which sits between a launch and its comparison.
#pragma once

#include "daemon/protocol/messages.h"
#include "kernels/device/walker.h"

namespace gpusoak {

/// Like a real defect, a planted fault stays on one lane, and comes again on the same operands: it is in the first step
/// of the legs that it hits, and that step decides whether it does. So reruns can narrow it down.
class WalkFaults {
 public:
  WalkFaults(std::vector<Injection> injections, uint64_t salt) : injections_(std::move(injections)), salt_(salt) {}

  /// Corrupts digests, and returns how many. A hang lasts this long, and a crash throws a DeviceError.
  uint32_t plant(std::span<const Leg> legs, Digests& digests, std::chrono::duration<double> hang_time);
  /// The same fault, in the single results of that step on that SM.
  void plant(const Leg& leg, uint32_t sm, std::span<uint64_t> results) const;

 private:
  std::optional<Fault> fault_in(const Leg& leg) const;

  std::vector<Injection> injections_;
  uint64_t salt_;
  Dice sms_{salt_};
};

}  // namespace gpusoak
