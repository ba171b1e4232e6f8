// What a report is made from: each card's standing in the ledger, its verdict, and what this
// process has measured. The measurements start again with the process. A burn-in's pass of the links rests on them
// alone.
#pragma once

#include <bitset>
#include <deque>
#include <set>

#include "daemon/health/vitals.h"
#include "daemon/ledger/ledger.h"
#include "daemon/protocol/messages.h"

namespace gpusoak {

using SmSet = std::bitset<kMaxSms>;

/// Occupancy is exported rounded down to one of these.
inline constexpr std::array<uint32_t, 6> kOccupancyClasses = {1, 2, 4, 8, 16, 32};

BOOST_DEFINE_ENUM_CLASS(Restart, hang, crash, killed, error, unresponsive, reproducer)

template <class Map>
typename Map::mapped_type value_or_zero(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? typename Map::mapped_type{} : found->second;
}

/// The median of the last few measurements, so that one which was disturbed doesn't count.
class RecentSpeed {
 public:
  /// 0 is no measurement.
  void add(double per_second);
  /// 0 if unmeasured.
  double get() const { return median_; }

 private:
  std::vector<double> latest_;
  double median_ = 0;
};

struct SubjectWork {
  Tally tally = {};
  std::map<uint32_t, Tally> by_occupancy = {};   ///< of a check, since the last clear
  std::map<uint32_t, Tally> by_block_size = {};  ///< likewise; rounded up to a power of two
  bool selected = false;
  RecentSpeed throughput = {};
  WorkUnit work_unit = WorkUnit::operations;
  double fresh_operations = 0;
};

BOOST_DEFINE_ENUM_CLASS(LinkState, untested, ok, not_applicable, failed_to_start, corrupt)

/// One ordered pair of cards.
struct Link {
  struct Checked {
    Tally tally = {};
    RecentSpeed bytes_per_second = {};
  };

  PeerAccess access = PeerAccess::unknown;
  std::string error = {};  ///< why it is broken
  std::map<LinkCheck, Checked> checks = {};
  std::optional<double> passed_at = {};  ///< the second of this run in which a whole pass last had it

  Tally tally() const;
  LinkState state() const;
};

/// The links on which a card sends.
struct CardLinks {
  std::map<std::string, Link> by_receiver = {};  ///< by its UUID
  std::string error = {};                        ///< why link workers keep failing to start on the card
  bool upsets_worker = false;  ///< a link worker has crashed or hung on it, so later ones leave it out

  Link to(const std::string& uuid) const { return value_or_zero(by_receiver, uuid); }
};

constexpr const char* kUsualHold = "manual";
/// A burn-in that borrows a daemon's GPUs has a hold whose name starts so.
constexpr const char* kLoanPrefix = "burn-in:";

/// What a card is used for, and has been in this run.
struct Usage {
  Activity activity = Activity::unavailable;
  bool starting = true;  ///< the first worker is yet to come, or one is coming or going
  bool accepts_questions = false;
  bool runs_capsules = false;  ///< its latest worker does, and so takes questions about those alone
  std::vector<std::string> holds = {};
  std::map<Activity, double> seconds_by_activity = {};
  double seconds_starting = 0;

  double seconds_in(Activity which) const { return value_or_zero(seconds_by_activity, which); }
};

/// How a card compares with its ratings and its neighbours, and how far the user's limits could be judged.
struct Review {
  HealthWarnings warnings = {};
  std::vector<std::string> slow_checks = {};  ///< over 10% slower than on the node's other cards of this model
  std::string unmeasured = {};                ///< why a limit can't be judged
  bool awaits_measurement = false;
};

/// What the workers have done on a card.
struct Work {
  std::string phase = {};
  std::map<SubjectName, SubjectWork> subjects = {};
  UnixTime last_trial = 0;
  std::deque<std::pair<UnixTime, UnixTime>> tested = {};  ///< the latest stretches of trials
  double trial_seconds = 0;
  uint32_t sm_count = 0;
  SmSet sms_seen = {};
  uint64_t memory_bytes = 0;
  uint64_t planted = 0;
  std::map<uint32_t, uint64_t> wrong_tiles_by_sm = {};
  std::map<Restart, uint64_t> restarts = {};
  uint64_t goldens_rebuilt = 0;
  uint64_t unconfirmed_mismatches = 0;
  uint64_t unconfirmed_before_clear = 0;
  std::set<SubjectName> switched_off = {};                   ///< reproducers that killed a worker
  std::map<std::string, std::string> capsules_not_run = {};  ///< by name, why
  std::set<std::string> voted_instead = {};                  ///< checks whose tensor model doesn't hold on this card

  void add(const Result& result, UnixTime now);
  /// Trials that took this long have just ended.
  void add_time(double seconds, UnixTime now);
  /// What the reports show starts again. The counters of the metrics go on.
  void clear();
};

/// Temperature and power over the whole run, thinned as it grows.
class Trace {
 public:
  struct Point {
    double seconds = 0;
    std::optional<double> temperature = {};
    std::optional<double> power = {};
  };

  void add(const Point& point);
  const std::vector<Point>& points() const { return points_; }

 private:
  std::vector<Point> points_;
  double spacing_ = 0.4;
};

/// What the monitor has read of a card.
struct Health {
  Telemetry telemetry = {};
  Trace trace = {};
  std::optional<double> max_temperature = {};
  std::optional<double> max_power = {};
  std::set<Throttle> throttled_by = {};  ///< at any time in this run, the power cap aside
  std::map<uint32_t, uint64_t> xids = {};
  bool reports_xids = true;
  double too_hot_from = 0;  ///< the limit for which the load last paused
  Vitals vitals = {};

  void add(const Telemetry& latest, double seconds_run);
};

/// Valid until the next event.
struct GpuStatus {
  const GpuIdentity& identity;
  const Standing& standing;
  const Work& work;
  const Health& health;
  const Usage& usage;
  const CardLinks& links;
  const Review& review;
  Judgement judgement;
  UnixTime last_pass;
  std::vector<std::string> untested;
  bool is_injected;
  bool needs_drain;

  bool is_too_hot_to_test() const {
    return judgement.reason == Reason::untested &&
           (usage.activity == Activity::cooling || usage.seconds_in(Activity::cooling) > 0);
  }
};

struct NodeStatus {
  std::string host = {};
  Versions versions = {};
  std::string seed = {};
  bool simulated = false;
  bool injected = false;
  UnixTime started = 0;
  UnixTime now = 0;
  double seconds_run = 0;
  std::vector<SubjectName> subjects = {};
  std::vector<LinkCheck> link_checks = {};
  bool loopback = false;
  bool only_idle = false;
  bool is_stored = false;         ///< it comes from the state, and no process watches the cards
  bool is_finished = false;       ///< no process is testing any more
  std::string state_flags = {};   ///< what another command needs to find this state, each with a space before it
  TestOptions test_options = {};  ///< this run's, and those of the runs that found a card unfit
  size_t node_gpus = 0;           ///< those that aren't selected too
  std::optional<Obstacle> problem = {};
  Judgement judgement = {};
  std::vector<GpuStatus> gpus = {};
  std::set<std::string> libraries = {};  ///< the name, version and file of each that a check has used
  std::string reload_error = {};
  std::string save_error = {};  ///< empty while the state can be saved

  /// The ordered pairs that the selected link checks are for.
  std::vector<std::pair<const GpuStatus&, const GpuStatus&>> pairs() const;
};

}  // namespace gpusoak
