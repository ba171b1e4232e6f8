// A card's verdict, as a pure function of the ledger, the present state of the node, and the time.
#pragma once

#include "daemon/ledger/ledger.h"

namespace gpusoak {

/// For how long a hang or a library's error rules out a pass. A second hang within this time fails a GPU.
constexpr double kLapseSeconds = 3600;

/// A burn-in is judged on its own run alone, and on all of it.
struct BurnIn {
  uint64_t run = 0;
  double seconds = 0;
  double seconds_untested = 0;  ///< for this GPU, apart from the time that workers need to start
  double seconds_cooling = 0;
  bool shared = false;  ///< another process has used the GPU
  bool interrupted = false;
};

/// How far a card's links have been tested in this run.
enum class LinkCover { none_needed, awaited, complete };

/// What is so at this moment. None of it is evidence, and none of it is stored.
struct Situation {
  UnixTime now = 0;
  std::string boot = {};
  double max_age = 0;
  std::vector<std::string> checks = {};  ///< the selected ones that the card can run
  bool present = false;
  std::string node_problem = {};  ///< why no GPU can be found, if so
  std::string obstacle = {};      ///< why this one can't be tested as asked, if so
  bool surveyed = false;          ///< this process has read its health
  Telemetry telemetry = {};
  Activity activity = Activity::unavailable;
  std::vector<std::string> holds = {};
  double too_hot_from = 0;  ///< the limit for which its load last paused
  LinkCover links = LinkCover::none_needed;
  std::string unmeasured = {};  ///< why a limit can't be judged, if so
  std::optional<BurnIn> burn_in = {};
};

Judgement judge(const Standing& card, const Standing& node, const Situation& situation);

/// A link of this card has corrupted data, and no card is blamed for it yet. That fails the node.
std::optional<Judgement> corrupt_link(const Standing& card);
/// Whether the card is unfit for jobs, whoever is to blame.
bool needs_drain(const Standing& card, const Situation& situation);

/// When the oldest of the checks last covered the GPU, or 0.
UnixTime last_pass(const Standing& card, const Situation& situation);
/// The checks that stand between the GPU and a pass.
std::vector<std::string> untested_checks(const Standing& card, const Situation& situation);

/// Also for a time that a wrong clock has put into the future.
bool is_recent(UnixTime time, UnixTime now);

}  // namespace gpusoak
