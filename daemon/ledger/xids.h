// What each Xid means for a card. The names and NVIDIA's actions follow its Xid catalogue, and nverror.h of the open
// kernel modules for what the catalogue lacks. docs/verdicts.md has the table.
#pragma once

#include <cstdint>
#include <string>

namespace gpusoak {

enum class XidAction {
  fail,
  link,  ///< fails the card, unless the other end of the link is to blame
  lost,
  needs_reset,
  warn,
  application,  ///< the fault of the program that raised it
  harmless
};

struct Xid {
  uint32_t number;
  XidAction action;
  const char* name;
  const char* nvidia_says;  ///< what to do at once, or empty if NVIDIA gives no action

  bool bears_on_verdict() const { return action < XidAction::warn; }
  bool is_about_the_card() const { return action <= XidAction::warn; }
  /// "Xid 79 (GPU has fallen off the bus)"
  std::string text() const;
  /// "; NVIDIA's action is to reset the GPU", or nothing.
  std::string advice() const;
};

/// Says only that the recovery action has changed, which may be to none.
constexpr uint32_t kRecoveryActionXid = 154;
constexpr uint32_t kLastKnownXid = 176;

/// A later one than kLastKnownXid is a warning.
Xid find_xid(uint32_t number);

}  // namespace gpusoak
