// Who is to blame for a confirmed mismatch, a crash or a link error: the card, software or a neighbour.
#pragma once

#include "daemon/ledger/entry.h"

namespace gpusoak {

/// How gpusoak's own checks of the units that a library uses are doing on this card.
enum class OwnChecks { none_exist, none_selected, not_finished, right, wrong };

/// What other cards make of a capsule. The one that recorded it can't vouch for its own recording.
struct CapsuleWitnesses {
  bool has_reproduced = false;           ///< one has given the recorded bits, here or when the capsule qualified
  std::vector<std::string> differ = {};  ///< the node's GPUs that haven't
  bool is_awaited = false;               ///< one of the node's is yet to run it
  /// Of a step, whose differences can't be told from rounding: the others have run it too little to have met the same.
  bool may_be_rare = false;
};

/// What is known so far.
struct CaseFacts {
  Suspected suspicion = {};
  double age = 0;  ///< in seconds

  // The node's other GPUs, on the same trial.
  uint32_t asked = 0;
  uint32_t agreed = 0;  ///< went wrong as this one did
  uint32_t disagreed = 0;
  bool is_blamed_on_software_elsewhere = false;  ///< this check, on another card

  std::optional<Resolution> earlier =
      {};  ///< how the last of this kind in this check was settled, if that still stands

  bool like_rounding = false;  ///< of a library or a capsule
  bool needs_one_sm = false;   ///< of those too: it is wrong with that SM, and right without it

  // For a mismatch in a check that runs a library.
  std::string library = {};
  bool repeats = false;
  OwnChecks own_checks = OwnChecks::none_selected;

  /// Other GPUs that have been wrong in this check alone, rarely and on no particular SM, if this one is like that too.
  std::vector<std::string> fellows = {};

  // For a mismatch in a capsule.
  std::optional<CapsuleWitnesses> capsule = {};

  // For a crash or a link error.
  bool node_seen_since = false;  ///< the monitor and a new worker have had their chance to notice a common cause
  std::optional<std::string> disturbance = {};  ///< a neighbour fell off the bus, or the fabric went down
  std::vector<std::string> companions = {};     ///< other GPUs that had the same trouble at about that time
};

struct Blame {
  Resolution resolution = Resolution::unresolved;
  std::string text = {};
};

Blame blame_on_shared_software(const CaseFacts& facts);
/// `text` is about one of several GPUs that rarely fail one check.
Blame blame_on_race(const std::string& text, std::span<const std::string> fellows);
Blame blame_on_order(const Suspected& suspicion);
/// Nothing while it is too early to say.
std::optional<Blame> assign_blame(const CaseFacts& facts);

}  // namespace gpusoak
