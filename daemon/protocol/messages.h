// The whole protocol between a command and its children.
//
// A child is this binary, run as `gpusoak worker` or `gpusoak monitor`, with a socket on descriptor 3. Each message is
// one line of JSON, [kind, body]. Children die with their parent.
//
// A worker reads an Assignment, opens its GPU and answers Ready. It then sends Running before each use of the GPU,
// which starts the hang deadline and names the owner of any device error. Whatever it sends next ends that deadline:
// a Result, or Idle when host work comes first. As soon as the GPU has pointed at a wrong tile of a check, the worker
// sends Flagged, and only then looks into it. A Dismissal follows, or a Result with the mismatch, or an Opinion.
// An audit sends Doubted at any time, and the worker flags that trial at the end of its turn.
// Between batches it obeys Rest and Stop, and carries out Questions and Rechecks. Fatal is its last message. So is the
// Sweep, Replay or Selftest of a worker whose Assignment has an Experiment.
//
// After a library or a capsule has been wrong, some batches run that trial with SMs closed. Each ends with Placed.
//
// A launch of the walk over instructions has legs of many checks. Each mismatch in it has a Flagged and a Result of its
// own. Then each check gets one Result, which has the new positions, so a worker that ends early loses no evidence.
//
// The link worker is a worker whose Assignment has a LinkOrder. It answers Ready and a Topology. Each batch is an
// Underway, a Running and a Crossed, and each pass ends with LinkPassDone. It obeys Stop, and goes on until then.
//
// A worker of capsules speaks as any other. It sends CapsuleSkipped for what it can't run, in place of an answer too,
// and ends a CapsuleSoak with CapsulesDone.
//
// The monitor reads a Watch. It sends an Inventory at once and on each change, a Census on each change and every
// second, and a Survey twice a second or when it gets SurveyNow. It exits after an Inventory with a problem.
#pragma once

#include "daemon/ledger/entry.h"
#include "daemon/protocol/capsule_messages.h"
#include "daemon/protocol/experiments.h"
#include "daemon/protocol/link_messages.h"
#include "daemon/support/exit.h"
#include "kernels/device/device.h"
#include "kernels/plan/plan_position.h"

namespace gpusoak {

constexpr int kChildDescriptor = 3;

/// A planted hang outlasts its deadline by this much, then ends by itself.
constexpr double kHangMarginSeconds = 2;

struct Injection {
  Fault fault = {};
  std::string gpu = {};           ///< empty for all
  std::string kernel = {};        ///< empty for all checks
  std::optional<Pair> link = {};  ///< by the GPUs' indices
  std::string instruction = {};   ///< only in the walk of this one

  bool operator==(const Injection&) const = default;
};

struct Fatal {
  std::string text = {};
  DeviceError::Cause cause = DeviceError::Cause::other;
  std::optional<ExitCode> refusal = {};  ///< how an experiment ends, unless the device was at fault
};

/// The checks and reproducers take turns, until the worker is ended.
struct Soak {
  std::vector<SubjectName> subjects = {};
  std::optional<uint64_t> data_seed = {};  ///< without one, goldens start from whatever is cached
  uint64_t fresh_seed = 0;                 ///< new for each worker, whatever the other seeds are
  std::string cache_dir = {};
  std::optional<double> burn_in_seconds = {};  ///< what is left of a burn-in
  WalkPositions walked = {};
  Resumption resumption = {};
};

using Order = std::variant<Soak, CapsuleSoak, LinkOrder, Experiment, CapsuleDraftOrder>;

struct Assignment {
  Order order = {};
  std::string uuid = {};  ///< a LinkOrder has its own, and its own simulated cards
  std::optional<SimulatedGpu> simulated = {};
  uint64_t plan_seed = 0;
  MemoryRequest memory = {};
  double duty = 1;  ///< the share of the time under load
  bool allow_faults = false;
  std::vector<Injection> injections = {};
  double hang_seconds = 0;
  bool mps = false;  ///< it may be a client of an MPS server
  std::string cublaslt = {};
  std::vector<SmSearch> searches = {};  ///< as the ledger has them, of the order's subjects
  std::string pci = {};                 ///< the card's slot, near which its worker's host memory belongs

  /// It outlasts the deadline of a batch that may take this long.
  Fault with_hang_time(Fault fault, double batch_seconds) const {
    fault.hang_ms = static_cast<uint32_t>(1000 * (hang_seconds + batch_seconds + kHangMarginSeconds));
    return fault;
  }
};

struct Rest {
  bool resting = false;
};

/// The worker exits between two batches. Killing a client of MPS in the middle of one can harm the other clients.
struct Stop {};

/// Asks whether this GPU goes wrong in a trial as another did.
struct Question {
  std::string suspicion = {};
  TrialRecord trial = {};
  uint32_t tile = kEveryTile;
  std::string fingerprint = {};
  uint32_t trials = 16;  ///< or as many as fit a second
};

/// Runs a trial again that an earlier worker flagged and didn't live to confirm.
struct Recheck {
  TrialRecord trial = {};
};

struct Ready {
  Card card = {};
  std::map<std::string, std::string> lacking = {};    ///< by check, what it needs and can't find
  std::map<std::string, std::string> libraries = {};  ///< by check, the name and version of the one that it runs
  bool one_shot = false;                              ///< it runs one faulting reproducer, and exits
  bool has_near_memory = true;                        ///< its host memory is on the card's NUMA node, if it has one
};

struct Running {
  TrialRecord trial = {};
  std::string phase = {};
  double expected_seconds = 0;                ///< at most, on a slow card; added to the deadline
  std::optional<PlanPosition> position = {};  ///< from which the next worker's plan goes on
};

struct Idle {};

struct Flagged {
  TrialRecord trial = {};
};

/// An audit disagrees with what the SMs agreed on. It comes from another thread, and ends no deadline.
struct Doubted {
  TrialRecord trial = {};
};

/// What was flagged is no confirmed mismatch.
struct Dismissal {
  Resolution resolution = Resolution::unresolved;  ///< or explained, or dissent
  std::string text = {};
  std::set<uint32_t> outvoted_sms = {};  ///< of a dissent, as far as they are known
};

struct Result {
  TrialRecord trial = {};
  Tally tally = {};
  uint32_t planted = 0;
  double device_seconds = 0;
  double throughput = 0;                  ///< 0 unless the batch was rated
  bool covers = false;                    ///< it went through all that the check has, SMs aside
  std::string sms = {};                   ///< a bitset of those that computed a tile
  Evidence evidence = {};                 ///< where a check's results were wrong
  std::optional<Mismatch> mismatch = {};  ///< confirmed, and of a check
  FreshOperations fresh = {};
  std::map<RowId, uint64_t> walked = {};  ///< the step that each of the check's rows has reached
};

/// One batch of a search for an SM. It counts as no trial of the check, since a fence may upset a library.
struct Placed {
  SmSearch more = {};
  double device_seconds = 0;
};

/// A worker that gets other wrong bits sends a Result with them afterwards.
struct Opinion {
  enum Answer { right, same_wrong_bits, other_wrong_bits };
  std::string suspicion = {};
  Answer answer = right;
};

struct Note {
  enum Kind { warning, golden_rebuilt, model_distrusted };
  Kind kind = warning;
  std::string text = {};
  std::string kernel = {};  ///< whose model it is
};

struct Watch {
  uint32_t simulate = 0;
  std::string scenario = {};              ///< a file that says what happens to simulated GPUs
  std::vector<std::string> ignored = {};  ///< programs to ignore when deciding whether a GPU is busy
  std::string profile = {};               ///< of the simulated GPUs
};

struct SurveyNow {};

BOOST_DEFINE_ENUM_CLASS(Cause, no_driver, no_cuda, cuda_not_ready, driver_too_old, no_answer, no_gpu, bad_scenario,
                        missing, unreachable, hidden, exclusive, mig, unsupported_architecture, compute_prohibited)

/// Why a GPU, or every GPU, can't be tested.
struct Obstacle {
  Cause cause = Cause::no_gpu;
  std::string text = {};

  bool operator==(const Obstacle&) const = default;
};

struct FoundGpu {
  GpuIdentity identity = {};
  std::optional<Obstacle> obstacle = {};
  bool nameless = false;   ///< NVML can't reach it, so its UUID is made up and nothing can be remembered about it
  bool lost = false;       ///< the driver says that it has fallen off the bus
  bool exclusive = false;  ///< it takes only one process at a time
  std::optional<SimulatedGpu> simulated = {};
  std::optional<Injection> defect = {};  ///< that a scenario gives it for now

  bool is_hidden() const { return obstacle && obstacle->cause == Cause::hidden; }
};

struct Inventory {
  std::string driver = {};
  std::optional<Obstacle> problem = {};
  std::vector<FoundGpu> gpus = {};
};

/// From the kernel's log.
struct LoggedXid {
  uint32_t number = 0;
  uint64_t sequence = 0;  ///< of its line in this boot's log
  UnixTime time = 0;
  bool is_of_an_earlier_driver = false;  ///< the driver has been loaded again since, which resets every card
  bool was_unheard = false;              ///< NVML wasn't listening to its card then
};

struct Observation {
  Telemetry telemetry = {};
  std::vector<uint32_t> xids = {};  ///< since the last survey
  bool lost = false;
  std::string error = {};  ///< why a reading that the verdict needs, or the Xids, can't be had
  bool reports_xids = true;
  std::vector<LoggedXid> logged_xids = {};  ///< the latest of each number since the last survey, or since the boot
};

struct Survey {
  std::map<std::string, Observation> gpus = {};  ///< by UUID
};

struct ProcessCount {
  uint32_t count = 0;                   ///< ours are included, ignorable ones are not
  std::string error = {};               ///< why there is no count
  std::vector<std::string> users = {};  ///< who those are that aren't known to be ours
};

struct Census {
  std::map<std::string, ProcessCount> gpus = {};  ///< by UUID
};

using Message =
    std::variant<Assignment, Rest, Stop, Question, Recheck, Ready, Running, Idle, Flagged, Doubted, Dismissal, Result,
                 Placed, Opinion, Note, Fatal, Sweep, Replay, Selftest, Topology, Underway, Crossed, LinkPassDone,
                 CapsuleSkipped, CapsulesDone, CapsulesMade, CapsuleSweep, Watch, SurveyNow, Inventory, Survey, Census>;

/// Without the newline.
std::string encode(const Message& message);
Message decode(std::string_view line);

}  // namespace gpusoak
