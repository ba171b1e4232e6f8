// The node's cards, and what each event does to them and to the ledger. No processes, sockets or clocks: the time is
// passed in. node_inventory.cpp and node_watch.cpp take what the monitor says, node_workers.cpp, node_links.cpp and
// node_capsules.cpp what the workers do, and node_health.cpp holds the cards to their ratings and to the user's limits.
#pragma once

#include "daemon/health/limits.h"
#include "daemon/ledger/verdict.h"
#include "daemon/supervisor/investigator.h"

namespace gpusoak {

/// The cards that a link worker has, and what it is doing with them.
struct Lease {
  std::vector<std::string> uuids = {};
  std::vector<Pair> underway = {};
};

class Node {
 public:
  Node(const Config& config, Ledger ledger, const Origin& origin);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  /// Throws UsageError if the first inventory with GPUs shows that the config has a name which can't mean any.
  void take_inventory(const Inventory& inventory);
  void take_survey(const Survey& survey);
  void take_census(const Census& census);
  /// The monitor has ended, and its successor won't see the Xids that came in between.
  void note_gap_in_watch();
  /// After the config has changed.
  void reconfigure();

  /// Anything that a worker sends but Fatal.
  void hear(const Gpu& gpu, const Message& message);
  /// `running` is the batch that it was in. Returns why it has to be replaced.
  Restart worker_failed(const Gpu& gpu, const Fatal& fatal, const std::optional<TrialRecord>& running);
  /// `cut_short` if it was stopped for another reason while its batch was overdue.
  Restart worker_hung(const Gpu& gpu, const TrialRecord& trial, bool cut_short);
  void worker_unusable(const Gpu& gpu, const std::string& why);
  /// It hangs outside a batch, or can't be ended.
  void worker_stuck(const Gpu& gpu, const std::string& why);
  void worker_ended(const Gpu& gpu);
  void count_restart(const Gpu& gpu, Restart why);
  void set_duty(const Gpu& gpu, const Duty& duty);
  void set_holds(const Gpu& gpu, const std::vector<std::string>& names);

  /// Anything that a capsule worker sends but Fatal.
  void hear_of_capsules(const Gpu& gpu, const Message& message);
  /// A capsule has crashed or hung, as `what` says.
  Restart capsule_failed(const Gpu& gpu, const TrialRecord& trial, const std::string& what);

  /// Anything that the link worker sends but Fatal.
  void hear_of_links(const Lease& lease, const Message& message);
  /// Returns false if the error says nothing against the links, as when the worker couldn't start.
  bool link_worker_failed(const Lease& lease, const Fatal& fatal, const std::optional<TrialRecord>& running);
  void link_worker_hung(const Lease& lease, const TrialRecord& trial);
  void link_worker_unusable(const Lease& lease, const std::string& why);
  /// The cards that would pass but for links which this run hasn't tested, and has to.
  std::set<std::string> cards_awaiting_links() const;

  /// Returns the cards that were cleared. Throws UsageError for an unknown one.
  std::vector<GpuIdentity> clear(std::span<const std::string> names);
  /// Throws UsageError for an unknown GPU, once any are known.
  void check_names(std::span<const std::string> names) const;
  void adopt(const Handover& handover);
  /// Those that the ledger didn't have when this run began.
  std::vector<Incident> own_incidents() const;

  /// `seconds` is how long the supervisor has really been running since the last call.
  void advance(UnixTime now, double seconds);
  /// Whether all that was under way at that second of the run has come to an end, and the cards have been read since.
  bool has_finished_since(double seconds_run) const;
  void interrupt() { interrupted_ = true; }
  /// A burn-in or a check has run to its end.
  void finish() { finished_ = true; }
  /// Whether each check that the card's worker can run has covered it in this run.
  bool has_first_pass(const Gpu& gpu) const;
  /// Whether a card has been convicted, or has missed a limit in this run.
  bool has_found_failure() const;
  /// Writes each verdict that has changed into the ledger and the log.
  void judge_all();

  /// Those that are part of the verdict, by index.
  std::vector<const Gpu*> gpus() const;
  /// Of every card that hasn't been retired, selected or not.
  std::vector<GpuIdentity> identities() const;
  NodeStatus status() const;
  bool has_inventory() const { return inventory_.has_value(); }
  /// Whether the monitor has said all that it can at first.
  bool is_acquainted() const;
  double seconds_run() const { return recorder_.seconds_run(); }
  const Config& config() const { return config_; }
  const std::vector<SubjectName>& subjects() const { return subjects_; }
  const std::vector<LinkCheck>& link_checks() const { return link_checks_; }

  std::vector<Letter> take_letters() { return investigator_.take_letters(); }
  /// Whether something has happened that must be on disk before anyone sees it.
  bool must_save() { return recorder_.ledger().is_urgent(); }
  Update take_update() { return recorder_.ledger().take_update(); }

 private:
  bool is_burn_in() const { return config_.is_burn_in_or_check(); }
  Gpu& own(const Gpu& gpu) { return gpus_.at(gpu.uuid()); }
  /// As if no link were still to be tested.
  Situation situation_of(const Gpu& gpu) const;
  Situation situation_of(const Gpu& gpu, const std::set<std::string>& awaiting_links) const;
  Judgement worst_of(const std::vector<GpuStatus>& gpus) const;
  void decide();

  Gpu& add_gpu(const GpuIdentity& identity);
  void select(Gpu& gpu) const;
  std::vector<FoundGpu> with_lost_cards_named(std::vector<FoundGpu> found) const;
  void admit(const FoundGpu& found);
  void note_absence(Gpu& gpu, bool replaced);
  void check_configured_names() const;
  std::optional<Obstacle> shortage(const Inventory& inventory) const;

  void observe(Gpu& gpu, const Observation& seen);
  void take_xid(Gpu& gpu, uint32_t number, const Telemetry& telemetry);
  void take_alarms(const Gpu& gpu, const Telemetry& telemetry);
  void lose(const Gpu& gpu, const std::string& text);
  void keep_watch(Gpu& gpu);

  void take_ready(Gpu& gpu, const Ready& ready);
  void take_result(Gpu& gpu, const Result& result);
  void count(Gpu& gpu, const Result& result);
  bool advance_cover(Gpu& gpu, const Result& result);
  void take_note(Gpu& gpu, const Note& note);
  void switch_off(Gpu& gpu, const SubjectName& reproducer, const std::string& why);
  void give_software_another_chance(Gpu& gpu, const Settled& blamed, const std::string& software);
  void void_coverage(Gpu& gpu, Voided voided);

  void select_capsule(Gpu& gpu, const SubjectName& name) const;
  void retry_capsules(Gpu& gpu) const;
  void take_skipped(Gpu& gpu, const CapsuleSkipped& skipped);
  void set_aside(Gpu& gpu, const SubjectName& capsule, const std::string& why);

  void take_topology(const Lease& lease, const Topology& topology);
  void take_crossed(const Lease& lease, const Crossed& crossed);
  void end_link_pass(const Lease& lease);
  void suspect_link(const std::set<std::string>& ends, IncidentKind kind, const TrialRecord& trial,
                    const std::string& text);
  void blame_links();
  void explain_link_suspicions(const Gpu& partner, const std::string& why);
  void forget_links_of(Gpu& gpu);
  std::string link_obstacle_of(const Gpu& gpu) const;
  std::set<std::string> ends_of(const Lease& lease) const;
  std::string underway_text(const Lease& lease, const TrialRecord& trial) const;

  Measurements measure() const;
  void review_health();
  void warn_of(Gpu& gpu, const CardMeasurements& measured, const Measurements& node);
  void apply_limits(Gpu& gpu, const CardMeasurements& measured, const Measurements& node);
  bool may_lift(const Gpu& gpu, const EntryOf<Missed>& missed, bool is_configured) const;
  void check_baseline_model() const;

  const Config& config_;
  Recorder recorder_;
  const Standing& standing_;  ///< of the node itself
  Gpus gpus_;
  Investigator investigator_{config_, recorder_, gpus_};
  std::vector<SubjectName> subjects_;
  std::vector<LinkCheck> link_checks_;
  std::optional<Inventory> inventory_;
  std::optional<Obstacle> problem_;
  bool has_seen_gpus_ = false;
  bool interrupted_ = false;
  bool finished_ = false;
  std::set<std::string> inherited_incidents_;
  uint64_t last_adopted_ = 0;
};

}  // namespace gpusoak
