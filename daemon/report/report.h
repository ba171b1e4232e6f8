// The facts of a node, as one struct. The text, the page, the JSON, JUnit and the metrics are all drawn from it, so
// they can't disagree. The fields have the names of the JSON, which is a released format.
#pragma once

#include "daemon/ledger/suspect_period.h"
#include "daemon/report/status.h"
#include "daemon/support/if_any.h"

namespace gpusoak {

/// A time that JSON and people see as 2026-01-31T12:00:00Z.
struct Moment {
  UnixTime time = 0;

  /// Nothing for 0.
  static std::optional<Moment> unless_never(UnixTime time) {
    return time > 0 ? std::optional(Moment{time}) : std::nullopt;
  }
  std::string text() const { return iso_time(time); }
  auto operator<=>(const Moment&) const = default;  // NOLINT(modernize-use-nullptr): it misreads the implied 0
};

/// The name of an enumerator. A report of a later release may have one that this release doesn't know.
template <class Enum>
struct Code {
  std::string name = {};

  bool operator==(Enum value) const { return name == name_of(value); }
  std::optional<Enum> known() const { return named<Enum>(name); }
};

/// In JSON, an object whose keys are the numbers.
template <class Value>
struct ByNumber : std::map<uint32_t, Value> {};

/// How a card's warning about its speed begins. A summary has a better one, from more cards.
constexpr const char* kSlowerThanNeighbours = "over 10% slower than the others of its model in ";

/// Whether something was a rehearsal.
struct Mode {
  bool simulated = false;
  bool injected = false;

  /// " [SIMULATED]", " [INJECTED]", both, or nothing.
  std::string tag() const;
};

struct ReportedVerdict {
  Verdict verdict = Verdict::inconclusive;
  Code<Reason> reason_code = {};  ///< empty for a pass
  std::string reason = {};

  void take(const Judgement& judgement);
  void take(const ReportedVerdict& other) { *this = other; }
};

struct TrialCounts {
  uint64_t trials = 0;  ///< since the last clear, like the failures
  uint64_t failures = 0;
  uint64_t run_trials = 0;  ///< of this process
  uint64_t run_failures = 0;

  Tally total() const { return {trials, failures}; }
  Tally run() const { return {run_trials, run_failures}; }
  void add(const Tally& total, const Tally& run);
};

struct SubjectReport : TrialCounts {
  std::string kernel = {};
  IfAny<ByNumber<Tally>> by_blocks_per_sm = {};  ///< for the page and the metrics
  IfAny<ByNumber<Tally>> by_block_size = {};     ///< for the page

  void drop_pictures() {
    by_blocks_per_sm.reset();
    by_block_size.reset();
  }
};

struct Speed {
  double per_second = 0;
  WorkUnit unit = WorkUnit::operations;

  std::string text() const { return speed_text(per_second, unit == WorkUnit::bytes); }
};

struct CheckReport : SubjectReport {
  std::optional<double> failure_ratio_upper_bound = {};
  double fresh_operations = 0;
  double fresh_operations_per_sm = 0;
  std::optional<double> rarest_defect_seen = {};
  IfAny<double> operations_per_second = {};
  IfAny<double> bytes_per_second = {};

  /// Of a heavy check.
  std::optional<Speed> speed() const;
};

struct ReproducerReport : SubjectReport {
  std::string bug = {};

  SubjectName subject() const { return {kernel, bug}; }
};

struct InstructionReport {
  std::string name = {};
  std::string pipe = {};
  double results_per_sm = 0;
  double exposure_seconds = 0;
  IfAny<double> laps = {};
  IfAny<std::vector<uint32_t>> suspect_sms = {};  ///< those of its check's suspects that were wrong in it
  IfAny<std::set<uint32_t>> wrong_lanes = {};
};

struct HealthWarning {
  Code<WarningCode> code = {};
  std::string text = {};
};

struct NextStep {
  std::string text = {};
  std::vector<std::string> commands = {};  ///< ready to paste
};

struct MissedLimit {
  Code<LimitKind> kind = {};
  std::string name = {};
  double bound = 0;  ///< of a baseline's links, the lowest
  Moment time = {};
};

/// An incident, a health event, or a verdict that speaks against a card.
struct Trouble {
  int gpu = 0;
  std::string uuid = {};
  Moment time = {};
  std::string event = {};
  std::string text = {};
  bool fault = false;
};

struct Period {
  Moment from = {};
  Moment to = {};
};

/// Several that would be drawn as one count as one, with the name of the last.
struct JobPeriod : Period {
  std::string name = {};
  size_t count = 1;
};

struct Timeline {
  std::vector<Period> tests = {};        ///< by this process
  std::vector<Period> tested_days = {};  ///< of earlier tests, only the day is stored
  std::vector<JobPeriod> jobs = {};
  std::vector<Trouble> events = {};
};

/// What this process has counted on a card, and only the metrics show. It is not in the JSON.
struct Counters {
  bool is_unwatched = false;
  bool is_slow = false;
  std::map<Activity, double> seconds_by_activity = {};
  UnixTime last_trial = 0;
  double trial_seconds = 0;
  Tally all_checks = {};                                ///< those that a reload has deselected too
  std::map<std::string, double> fresh_operations = {};  ///< by check
  std::map<Restart, uint64_t> restarts = {};
  uint64_t goldens_rebuilt = 0;
  uint64_t unconfirmed_mismatches = 0;
  std::map<uint32_t, uint64_t> wrong_tiles_by_sm = {};
  std::map<uint32_t, uint64_t> xids = {};
};

struct GpuReport : ReportedVerdict, TrialCounts {
  int gpu = 0;
  std::string uuid = {};
  std::string model = {};
  std::string serial = {};
  std::string pci = {};
  std::string vbios = {};
  std::string part_number = {};

  std::string short_reason = {};
  bool drain = false;
  std::vector<std::string> warnings = {};
  std::vector<NextStep> next_steps = {};

  Activity state = Activity::unavailable;
  std::string phase = {};
  std::vector<std::string> holds = {};
  std::optional<Moment> last_pass = {};
  std::optional<Moment> last_tested = {};

  std::vector<CheckReport> kernels = {};
  std::vector<ReproducerReport> reproducers = {};
  std::optional<double> failure_ratio_upper_bound = {};
  std::vector<std::string> untested = {};
  std::vector<std::string> not_applicable = {};
  std::map<std::string, std::string> capsules_not_run = {};
  std::set<std::string> voted_instead = {};
  bool reaches_tensor_cores = true;
  uint32_t sms = 0;
  uint32_t sms_covered = 0;
  uint64_t memory_covered_bytes = 0;
  uint64_t faults_planted = 0;

  std::vector<InstructionReport> instructions = {};
  std::optional<double> exposure_seconds = {};
  std::optional<std::string> least_tried_instruction = {};

  std::optional<Moment> first_failure = {};
  std::optional<Moment> suspect_since = {};
  std::set<uint32_t> suspect_sms = {};
  ByNumber<uint64_t> wrong_tiles_by_sm = {};
  std::optional<std::string> corrupt_link = {};
  std::set<std::string> link_partners = {};  ///< the other ends of its corrupt links, by UUID
  std::vector<MissedLimit> missed_limits = {};
  uint64_t incident_count = 0;
  std::vector<Incident> incidents = {};

  Telemetry telemetry = {};
  std::optional<std::string> ecc_mode = {};
  std::optional<double> max_temperature_celsius = {};
  std::optional<double> max_power_watts = {};
  IfAny<std::vector<HealthWarning>> health_warnings = {};  ///< the first release didn't look for them
  Ranges readings_under_load = {};

  IfAny<std::set<uint32_t>> sm_ids = {};  ///< for the page, like the next two
  IfAny<std::vector<Trace::Point>> trace = {};
  IfAny<Timeline> timeline = {};
  Unlisted<Counters> counters = {};

  bool is_too_hot_to_test() const {
    return reason_code == Reason::untested &&
           (state == Activity::cooling || value_or_zero(counters.value.seconds_by_activity, Activity::cooling) > 0);
  }
  GpuIdentity identity() const { return {gpu, uuid, model, serial, pci, 0, vbios, part_number}; }
};

struct LinkCheckReport : Tally {
  IfAny<double> bytes_per_second = {};
};

struct LinkReport : Tally {
  int from = 0;
  int to = 0;
  LinkState state = LinkState::untested;
  std::string error = {};
  std::map<std::string, LinkCheckReport> kernels = {};
  Unlisted<PeerAccess> access = {};
};

struct NodeProblem {
  Code<Cause> cause = {};
  std::string text = {};
};

struct AskedHistory {
  Moment since = {};
  Moment until = {};
  std::optional<std::vector<Trouble>> events = {};  ///< nothing if the state doesn't go back that far
};

/// As the firmware gives them, which takes root to read.
struct NodeSerials {
  std::string system = {};
  std::string board = {};
  std::string chassis = {};
};

/// What only the metrics show of the process.
struct ProcessFacts {
  std::string cuda = {};
  bool is_state_saved = true;
  bool has_refused_reload = false;
};

struct Report : ReportedVerdict, Mode {
  int format = 1;
  std::string host = {};
  Moment started = {};
  Moment ended = {};
  double seconds = 0;
  std::string version = {};
  std::string build = {};
  std::string driver = {};
  std::string seed = {};
  bool drain = false;
  bool finished = true;
  size_t node_gpus = 0;  ///< those that this report leaves out too
  NodeSerials serials = {};
  std::optional<NodeProblem> problem = {};
  std::vector<NextStep> next_steps = {};  ///< for that problem
  std::vector<std::string> warnings = {};
  std::set<std::string> libraries = {};
  std::vector<std::string> selected_kernels = {};
  std::vector<std::string> deselected_kernels = {};
  std::vector<GpuReport> gpus = {};
  std::vector<LinkReport> links = {};
  IfAny<AskedHistory> history = {};
  Unlisted<ProcessFacts> process = {};

  void drop_pictures();
};

/// Each has all that the one before it has.
BOOST_DEFINE_ENUM_CLASS(Detail,
                        verdicts,  // enough for the headline
                        counts,    // what --json gives
                        pictures)  // SM ids, readings over time, timelines, and rates by launch shape

Report make_report(const NodeStatus& node, Detail detail);

}  // namespace gpusoak
