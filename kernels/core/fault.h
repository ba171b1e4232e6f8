// Planted faults. Real and simulated GPUs share this step, which sits between a launch and its comparison.
#pragma once

#include "kernels/core/frame.h"

namespace gpusoak {

enum class FaultKind : uint32_t { bitflip, nan, stuck, dropped, hang, crash };
constexpr const char* kFaultNames[] = {"bitflip", "nan", "stuck", "dropped", "hang", "crash"};

struct Fault {
  FaultKind kind = FaultKind::bitflip;
  double rate = 1;      ///< per trial
  uint32_t sm = kNoSm;  ///< only tiles with this stamp, if set
  uint32_t hang_ms = 0;

  bool operator==(const Fault&) const = default;
};

/// Leaves the word as it is for a hang or a crash.
GPUSOAK_SHARED inline void corrupt(FaultKind kind, Word& word, Dice& dice) {
  constexpr Word kQuietNan = 0x7fc00000;
  if (kind == FaultKind::bitflip) word ^= Word{1} << dice.below(32);
  if (kind == FaultKind::stuck) word ^= Word{1} << 3;
  if (kind == FaultKind::nan) word = word == kQuietNan ? kQuietNan + 1 : kQuietNan;
  if (kind == FaultKind::dropped) word = kPoison;
}

/// Decides whether this trial has the fault, and corrupts one word if it is a fault in the data. The caller carries
/// out a hang or a crash. `raw` stands in for the tiles where a routine digests a larger output.
GPUSOAK_SHARED inline bool plant(const Fault& fault, const Frame& frame, uint64_t salt, Word* raw, size_t raw_words) {
  Dice dice(salt, frame.trial());
  if (dice.unit() >= fault.rate) return false;

  const bool stuck = fault.kind == FaultKind::stuck;
  uint32_t slot = stuck ? 0 : dice.below(frame.slots);
  for (uint32_t tried = 0; fault.sm != kNoSm && frame.stamps[slot] != fault.sm; slot = (slot + 1) % frame.slots) {
    if (++tried == frame.slots) return false;
  }
  Word* const words = raw_words > 0 ? raw : frame.slot_words(slot);
  Word& word = words[stuck ? 0 : dice.wide() % (raw_words > 0 ? raw_words : frame.tile_words)];
  corrupt(fault.kind, word, dice);
  return true;
}

}  // namespace gpusoak
