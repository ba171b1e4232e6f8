#include "daemon/cli/settings.h"

#include <algorithm>

#include "daemon/cli/values.h"
#include "daemon/monitor/profiles.h"
#include "daemon/support/exit.h"

namespace gpusoak {
namespace {

using Text = const std::string&;
constexpr uint64_t kMostGpus = 64;

uint32_t parse_count(Text text, uint64_t least, uint64_t most) {
  return static_cast<uint32_t>(parse_integer(text, least, most));
}

std::filesystem::path parse_path(Text text) {
  if (text.empty()) throw UsageError("the path is empty");
  return std::filesystem::absolute(text);
}

std::filesystem::path parse_existing_path(Text text) {
  if (!std::filesystem::exists(parse_path(text))) throw UsageError(text + " doesn't exist");
  return parse_path(text);
}

uint64_t parse_capsule_size(Text text) {
  const MemoryRequest size = parse_memory(text);
  if (size.bytes == 0 || size.bytes > kMostCapsuleBytes) throw UsageError("it takes a size of up to 32GiB");
  return size.bytes;
}

/// The names of capsules are checked once those have been read.
void add_kernels(std::vector<std::string>& patterns, Text text) {
  for (Text pattern : parse_list(text)) {
    if (!SubjectName{pattern}.is_capsule()) check_kernel_pattern(pattern);
    patterns.push_back(pattern);
  }
}

void set_simulate(Config& config, Text text) {
  const size_t colon = text.find(':');
  config.simulate = parse_count(text.substr(0, colon), 1, kMostGpus);
  config.profile = colon == std::string::npos ? "" : text.substr(colon + 1);
  profile_named(config.profile);
}

void add_limit(Config& config, const Limit& limit) {
  std::erase_if(config.limits, [&](const Limit& earlier) { return earlier.key() == limit.key(); });
  config.limits.push_back(limit);
}

void add_items(std::vector<std::string>& list, Text text) {
  for (Text item : parse_list(text)) list.push_back(item);
}

/// Elsewhere no name at all means every visible GPU, but `clear` insists on being told.
void add_gpus(Config& config, Text text) {
  const std::vector<std::string> names = parse_list(text);
  const bool means_all = std::ranges::count(names, kAllGpus) > 0;
  if (means_all && names.size() > 1) throw UsageError("give either all, or a list of GPUs");
  if (!means_all || config.command == Command::clear) add_items(config.gpus, text);
}

}  // namespace

void Setting::take(Config& config, const std::string& value) const {
  apply(config, value);
  // These say where a run's results go, how it shares the node, or that it is a rehearsal.
  static const std::set<std::string> kOfOneRun = {"seed",   "state-dir", "listen",   "json",  "simulate",
                                                  "inject", "html",      "junit",    "since", "until",
                                                  "hooks",  "only-idle", "fail-fast"};
  const bool leaves_room_for_jobs = name == "memory" && config.command == Command::serve;
  if (!commands.contains(Command::burn_in) || kOfOneRun.contains(name) || leaves_room_for_jobs) return;
  std::vector<std::string>& values = config.test_options[name];
  if (arity != many) values.clear();
  const bool is_path = std::set<std::string>{"FILE", "DIR", "PATH", "REPORT"}.contains(placeholder);
  if (arity != flag) values.push_back(is_path ? parse_path(value).string() : value);
  if (arity == flag && !parse_boolean(value)) config.test_options.erase(name);
}

const std::vector<Setting>& settings() {
  using enum Command;
  using enum Setting::Arity;
  static const std::vector<Setting> table = {
      {"gpus",
       many,
       "LIST",
       "GPUs by nvidia-smi index, by UUID or the start of one, or all",
       {serve, burn_in, check, status, history, list, sweep, capture, qualify, replay, export_incident, selftest, clear,
        pause, resume},
       [](Config& c, Text v) { add_gpus(c, v); },
       true},
      {"kernels",
       many,
       "LIST",
       "Checks or known bugs to run, such as 'gemm_*,memory' (default: all)",
       {serve, burn_in, check, list, selftest},
       [](Config& c, Text v) { add_kernels(c.kernels, v); },
       true},
      {"exclude",
       many,
       "LIST",
       "Checks or known bugs to leave out; '*:*' is every known bug",
       {serve, burn_in, check, list, selftest},
       [](Config& c, Text v) { add_kernels(c.exclude, v); },
       true},
      {"seed",
       one,
       "N",
       "Seed of the plan and the data (default: random, and logged)",
       {serve, burn_in, check, sweep, qualify, replay, selftest},
       [](Config& c, Text v) { c.seed = parse_integer(v, 0, UINT64_MAX); },
       true},
      {"state-dir",
       one,
       "DIR",
       "The folder of the stored verdicts and of the daemon's sockets (default: /var/lib/gpusoak, if you may write "
       "there)",
       {serve, burn_in, check, status, history, replay, export_incident, clear, pause, resume, reload},
       [](Config& c, Text v) { c.state_dir = parse_path(v); },
       true},
      {"listen",
       one,
       "HOST:PORT",
       "Where to serve HTTP (serve's default: 127.0.0.1:19400)",
       {serve, burn_in},
       [](Config& c, Text v) { c.listen = parse_endpoint(v); },
       true},
      {"json",
       flag,
       "",
       "Print one JSON document",
       {burn_in, check, status, history, list, sweep, capture, qualify, replay, selftest, clear, pause, resume, reload,
        summarize},
       [](Config& c, Text v) { c.json = parse_boolean(v); },
       true},
      {"simulate",
       one,
       "N[:MODEL]",
       "Use N simulated GPUs, such as 8 or 8:a100; this tests no hardware",
       {serve, burn_in, check, list, sweep, qualify, replay, selftest},
       [](Config& c, Text v) { set_simulate(c, v); },
       true},
      {"scenario",
       one,
       "FILE",
       "JSON that says what happens to the simulated GPUs",
       {serve, burn_in, check},
       [](Config& c, Text v) { c.scenario = parse_path(v); },
       true},
      {"inject",
       many,
       "SPEC",
       "Plant faults, such as fault=bitflip,gpu=1,sm=17; the other keys are kernel, instruction, link and rate",
       {serve, burn_in, check, sweep, replay},
       [](Config& c, Text v) { c.injections.push_back(parse_injection(v)); },
       true},
      {"duration",
       one,
       "TIME",
       "How long to test, such as 90s, 10m or 1h30m (default: 1h)",
       {burn_in},
       [](Config& c, Text v) { c.duration = parse_duration(v); }},
      {"fail-fast",
       flag,
       "",
       "Stop at the first failure",
       {burn_in},
       [](Config& c, Text v) { c.fail_fast = parse_boolean(v); }},
      {"only-idle",
       flag,
       "",
       "Leave out GPUs that a process uses or that have a hold",
       {burn_in},
       [](Config& c, Text v) { c.only_idle = parse_boolean(v); }},
      {"strict",
       flag,
       "",
       "Fail a GPU that has any health warning",
       {serve, burn_in, check, summarize},
       [](Config& c, Text v) {
         if (parse_boolean(v)) add_limit(c, {LimitKind::strict});
       }},
      {"baseline",
       one,
       "REPORT",
       "Fail a GPU that is slower in a heavy check or a link than this good node's JSON report",
       {serve, burn_in, check, summarize},
       [](Config& c, Text v) { c.baseline = parse_path(v); }},
      {"baseline-tolerance",
       one,
       "PERCENT",
       "How much slower than the baseline a GPU may be (default: 5%)",
       {serve, burn_in, check, summarize},
       [](Config& c, Text v) { c.baseline_tolerance = parse_tolerance(v); }},
      {"at-least",
       many,
       "NAME=VALUE",
       "Fail a GPU whose speed or reading is below this, such as pcie_width=16 or peer_copy=335GB/s",
       {serve, burn_in, check, summarize},
       [](Config& c, Text v) {
         for (Text item : parse_list(v)) add_limit(c, parse_limit(LimitKind::at_least, item));
       }},
      {"at-most",
       many,
       "NAME=VALUE",
       "Fail a GPU whose speed or reading is above this, such as temperature_celsius=85",
       {serve, burn_in, check, summarize},
       [](Config& c, Text v) {
         for (Text item : parse_list(v)) add_limit(c, parse_limit(LimitKind::at_most, item));
       }},
      {"instructions",
       flag,
       "",
       "Show the instructions that the checks walk, in place of the checks",
       {list},
       [](Config& c, Text v) { c.lists_instructions = parse_boolean(v); }},
      {"loopback",
       flag,
       "",
       "Also run the link checks from each GPU to itself, which works with a single GPU",
       {serve, burn_in, check},
       [](Config& c, Text v) { c.loopback = parse_boolean(v); }},
      {"memory",
       one,
       "SIZE",
       "Device memory to test, such as 90% or 4GiB (default: 90% for burn-in, check, a capsule's sweep and serve "
       "--hooks, else 448MiB)",
       {serve, burn_in, check, sweep, qualify, replay, selftest},
       [](Config& c, Text v) { c.memory = parse_memory(v); }},
      {"node-name",
       one,
       "NAME",
       "The node's name in the report (default: the host name)",
       {burn_in, check},
       [](Config& c, Text v) { c.node_name = printable(v); }},
      {"expect-gpus",
       one,
       "N",
       "The result is inconclusive if the node has fewer GPUs than this",
       {serve, burn_in, check},
       [](Config& c, Text v) { c.expect_gpus = parse_count(v, 0, kMostGpus); }},
      {"max-age",
       one,
       "TIME",
       "How long a pass lasts (default: 7d)",
       {serve},
       [](Config& c, Text v) { c.max_age = parse_duration(v); }},
      {"idle-after",
       one,
       "TIME",
       "How long other processes must be gone from a GPU before testing resumes (default: 60s)",
       {serve},
       [](Config& c, Text v) { c.idle_after = parse_duration(v); }},
      {"ignore-processes",
       many,
       "LIST",
       "Programs to ignore when deciding whether a GPU is busy, such as monitoring agents; wildcards work",
       {serve, burn_in, check, sweep, capture, qualify, replay, selftest},
       [](Config& c, Text v) { add_items(c.ignore_processes, v); }},
      {"hooks",
       flag,
       "",
       "The scheduler pauses gpusoak before each job, so it may test more memory, short gaps, and GPUs in "
       "exclusive-process mode",
       {serve, burn_in},
       [](Config& c, Text v) { c.hooks = parse_boolean(v); }},
      {"duty",
       one,
       "PERCENT",
       "Share of the time under load, such as 10% (default: 100%)",
       {serve},
       [](Config& c, Text v) { c.duty = parse_duty(v); }},
      {"hold",
       one,
       "NAME",
       "Name of the hold, such as a job's id (default: manual)",
       {pause, resume},
       [](Config& c, Text v) { c.hold = parse_hold_name(v); }},
      {"all", flag, "", "Release every hold", {resume}, [](Config& c, Text v) { c.all_holds = parse_boolean(v); }},
      {"expire",
       one,
       "TIME",
       "Release the hold by itself after this long (default: never)",
       {pause},
       [](Config& c, Text v) { c.expire = parse_duration(v); }},
      {"timeout",
       one,
       "TIME",
       "How long to wait (default: 10s, and 60s for check)",
       {pause, resume, check},
       [](Config& c, Text v) { c.timeout = parse_duration(v); }},
      {"expect",
       many,
       "HOSTS",
       "Nodes that must have a report, such as node[01-16],login",
       {summarize},
       [](Config& c, Text v) { std::ranges::move(parse_hosts(v), std::back_inserter(c.expect_hosts)); }},
      {"max-temperature",
       one,
       "CELSIUS",
       "Pause the load at this temperature (default: the card's slowdown temperature)",
       {serve, burn_in, check},
       [](Config& c, Text v) { c.max_temperature = parse_celsius(v); }},
      {"hang-timeout",
       one,
       "TIME",
       "How far a batch may overrun before it counts as a hang (default: 5s)",
       {serve, burn_in, check, sweep, qualify, replay, selftest},
       [](Config& c, Text v) {
         c.hang_timeout = parse_duration(v);
         if (c.hang_timeout < 1 || c.hang_timeout > 600) throw UsageError("it must be from 1s to 10m");
       }},
      {"allow-faults",
       flag,
       "",
       "Also run the known bugs that crash, which raises an Xid",
       {serve, burn_in, sweep},
       [](Config& c, Text v) { c.allow_faults = parse_boolean(v); }},
      {"mps",
       flag,
       "",
       "Run through the MPS server, if there is one, as jobs do",
       {serve, burn_in, check, sweep, replay, selftest},
       [](Config& c, Text v) { c.mps = parse_boolean(v); }},
      {"cublaslt",
       one,
       "PATH",
       "The cuBLASLt 12 or 13 to use, or its folder, such as the one in a PyTorch installation",
       {serve, burn_in, check, sweep, replay, selftest},
       [](Config& c, Text v) { c.cublaslt = parse_path(v); }},
      {"capsules",
       one,
       "DIR",
       "Also run the capsules in this folder, whose names start with capsule_",
       {serve, burn_in, check, list, replay, selftest},
       [](Config& c, Text v) { c.capsule_folder = parse_path(v); }},
      {"output",
       one,
       "DIR",
       "The folder for the program's capsules; sweep keeps none without it",
       {capture, sweep},
       [](Config& c, Text v) { c.capture.folder = parse_path(v); }},
      {"match",
       many,
       "PATTERN",
       "Record only kernels that have this in their name or shape, such as 'softmax*512 threads'",
       {capture, sweep},
       [](Config& c, Text v) { c.capture.patterns.push_back(v); }},
      {"launch",
       one,
       "N",
       "Record the Nth launch of each kernel and shape, or the Nth step (default: 1)",
       {capture, sweep},
       [](Config& c, Text v) { c.capture.launch = parse_count(v, 1, 1'000'000'000); }},
      {"step",
       one,
       "WHAT",
       "Record a whole step as one capsule: graph, profiler, nvtx:NAME or launches:FIRST-LAST",
       {capture, sweep},
       [](Config& c, Text v) { c.capture.step = parse_step(v); }},
      {"stop-after",
       one,
       "N",
       "End the program as soon as N capsules have been recorded",
       {capture, sweep},
       [](Config& c, Text v) { c.capture.stop_after = parse_count(v, 1, 1'000'000); }},
      {"max-size",
       one,
       "SIZE",
       "Skip what can reach more device memory than this (default: 4GiB, and 32GiB for a step)",
       {capture, sweep},
       [](Config& c, Text v) { c.capture.most_bytes = parse_capsule_size(v); }},
      {"cupti",
       one,
       "PATH",
       "The libcupti.so to record with, or its folder (default: the program's own, or the toolkit's)",
       {capture, sweep},
       [](Config& c, Text v) { c.capture.cupti = parse_existing_path(v); }},
      {"sanitizer",
       one,
       "PATH",
       "The libsanitizer-public.so that patches delays into capsules, or its folder (default: the toolkit's)",
       {sweep, qualify},
       [](Config& c, Text v) { c.sanitizer = parse_existing_path(v); }},
      {"bundle",
       one,
       "FILE",
       "Write a .tar.gz with the page, the report, the incidents, the history and each card's identity",
       {export_incident},
       [](Config& c, Text v) { c.bundle = parse_path(v); }},
      {"since",
       one,
       "TIME",
       "From when: a date, a date and a time, or how long ago (default: 30d before --until); a burn-in adds the "
       "history of that time to its report",
       {history, burn_in},
       [](Config& c, Text v) { c.since = parse_time(v, unix_now()); }},
      {"until",
       one,
       "TIME",
       "Up to when, in the same forms (default: now)",
       {history, burn_in},
       [](Config& c, Text v) { c.until = parse_time(v, unix_now()); }},
      {"jobs",
       flag,
       "",
       "List who had each GPU, and which of those jobs are suspect",
       {history},
       [](Config& c, Text v) { c.lists_jobs = parse_boolean(v); }},
      {"trials",
       one,
       "N",
       "Trials per launch of a sweep (default: 200), or of a replay (default: 10s of them)",
       {sweep, qualify, replay},
       [](Config& c, Text v) { c.trials = parse_count(v, 1, 1'000'000'000); }},
      {"html",
       one,
       "FILE",
       "Also write a self-contained page",
       {burn_in, check, status, sweep, summarize},
       [](Config& c, Text v) { c.html = parse_path(v); }},
      {"junit",
       one,
       "FILE",
       "Also write JUnit XML",
       {burn_in, check},
       [](Config& c, Text v) { c.junit = parse_path(v); }},
  };
  return table;
}

}  // namespace gpusoak
