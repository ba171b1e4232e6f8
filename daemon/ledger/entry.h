// What can be written into the ledger. Entries are never changed: a later one closes an earlier one, or takes its
// place.
#pragma once

#include <variant>

#include "daemon/ledger/diagnosis.h"
#include "daemon/ledger/onset.h"
#include "kernels/instructions/exposure.h"

namespace gpusoak {

/// The card is in the node. Written again when its slot, its index or the driver changes.
struct Found {
  GpuIdentity identity = {};
  std::string driver = {};
};

struct Gone {
  bool retired = false;  ///< it was replaced or cleared, so nobody misses it
};

/// Something has gone wrong, and nobody knows yet why. It rules out a pass until it is settled. A later
/// one of the same id takes its place.
struct Suspected {
  std::string id = {};  ///< also that of its incident, if it gets one
  IncidentKind kind = IncidentKind::mismatch;
  TrialRecord trial = {};  ///< empty for what the driver reports
  std::string text = {};
  std::vector<std::string> partners =
      {};                      ///< of trouble on a link: the other cards, each of which has such an entry too
  uint64_t link_failures = 0;  ///< the trials in which that link has corrupted data, as far as blame needs to know
};

BOOST_DEFINE_ENUM_CLASS(Resolution,
                        convicted,    // the card has failed
                        explained,    // nothing is held against it
                        software,     // software is to blame, in this one check
                        needs_reset,  // until the card has had one
                        unresolved,   // neither confirmed nor explained
                        dissent,      // the same, of an SM that was outvoted; its next one convicts
                        hung_once)    // the next hang within an hour convicts

/// Closes the suspicion of the same id. What is clear at once has only this entry.
struct Settled {
  std::string id = {};
  IncidentKind kind = IncidentKind::mismatch;
  Resolution resolution = Resolution::unresolved;
  std::string text = {};
  std::string kernel = {};
  Versions versions = {};                ///< blame on software ends with them
  std::string boot = {};                 ///< a reboot resets the card
  std::set<uint32_t> outvoted_sms = {};  ///< of a dissent: in this one, and in those that it replaces
};

/// A spell in which the card's health couldn't be read. It has one entry at its start and one at its end.
struct Blind {
  std::string why = {};
  bool over = false;
};

/// Results that were computed from operands which their SM hadn't seen before, and compared. As doubles, because the
/// tensor cores would overflow 64 bits in days.
struct FreshOperations {
  double total = 0;
  double per_sm = 0;  ///< at least this many on each SM, or 0 for a check that can't name one

  FreshOperations& operator+=(const FreshOperations& other) {
    total += other.total;
    per_sm += other.per_sm;
    return *this;
  }
};

struct Total {
  Tally tally = {};
  uint64_t incidents = 0;
  UnixTime covered_at = 0;  ///< when a check last finished reaching every SM on a card that hadn't failed, or 0
  uint64_t covered_by = 0;  ///< in which run it last did so on any card
  UnixTime tested_at = 0;   ///< of the latest trial, or 0
  FreshOperations fresh = {};
  Evidence evidence = {};
  WalkPositions walked = {};  ///< of the check's instructions; the furthest counts, and a clear doesn't take it back
  Onset onset = {};

  /// `more` comes later.
  Total& operator+=(const Total& more);
};

/// Trials, incidents, coverage and where results were wrong. These come many times a second, so they are added up and
/// not kept one by one.
struct Counted {
  SubjectName subject = {};
  Total more = {};
};

/// Coverage can't be trusted any more, and has to be earned again.
struct Voided {
  std::vector<std::string> checks = {};  ///< empty for all
  std::string why = {};
};

/// The count of uncorrectable ECC errors that a rise is measured from.
struct EccBaseline {
  double errors = 0;
};

/// The card doesn't meet a limit that the user set. With `over`, it has since been seen to.
struct Missed {
  Limit limit = {};
  std::string text = {};
  bool over = false;
};

/// An operator has drawn a line under all that came before.
struct Cleared {
  UnixTime state_lost_at = 0;  ///< the node's last loss of state, which this card is cleared of too
};

/// About the node: evidence may be missing.
struct StateLost {
  std::string why = {};
};

/// The verdict has changed. A verdict is always computed anew, so this is for the history, and for reports that are
/// made with no daemon.
struct Judged {
  Judgement judgement = {};
  TestOptions options = {};  ///< of the run that found the card unfit for jobs
};

/// Something about the card's health that changes no verdict. Only the history reads this.
struct Noted {
  std::string code = {};
  std::string text = {};
};

/// The card's Xids in the kernel's log have been dealt with up to this line.
struct LogRead {
  std::string boot = {};
  uint64_t sequence = 0;
};

using Fact = std::variant<Found, Gone, Suspected, Settled, Blind, Counted, Voided, EccBaseline, Cleared, StateLost,
                          Judged, Missed, Noted, LogRead>;

/// In the order of Fact's alternatives, as the state spells them.
inline constexpr std::array<std::string_view, std::variant_size_v<Fact>> kFactNames = {
    "found",        "gone",    "suspected",  "settled", "blind",  "counted", "voided",
    "ecc_baseline", "cleared", "state_lost", "judged",  "missed", "noted",   "log_read"};

/// The target of entries that are about no one card.
constexpr const char* kNodeTarget = "";

struct LedgerEntry {
  UnixTime time = 0;
  std::string target = {};  ///< a card's UUID, or kNodeTarget
  uint64_t run = 0;         ///< the process that wrote it, as a random number
  Fact fact = {};
};

template <class... Kinds>
bool is_one_of(const LedgerEntry& entry) {
  return (std::holds_alternative<Kinds>(entry.fact) || ...);
}

/// Of two entries with one target and one topic, the later says all that a verdict needs.
std::string topic_of(const Fact& fact);
/// Whether losing it could let a GPU pass.
bool accuses(const LedgerEntry& entry);
/// Counted from 1970, in UTC.
int64_t day_of(UnixTime time);

}  // namespace gpusoak
