// What the user asked for, from flags and the config file, validated whole before anything starts.
#pragma once

#include <filesystem>

#include "capsules/format/capture_journal.h"
#include "daemon/report/status.h"
#include "daemon/supervisor/capsule_folder.h"

namespace gpusoak {

enum class Command {
  serve,
  burn_in,
  check,
  status,
  history,
  list,
  clear,
  pause,
  resume,
  reload,
  summarize,
  sweep,
  capture,
  qualify,
  replay,
  selftest,
  export_incident,
  worker,
  monitor
};

struct Endpoint {
  std::string host = "127.0.0.1";
  uint16_t port = 19400;

  bool operator==(const Endpoint&) const = default;
};

struct Config {
  Command command = Command::serve;
  std::vector<std::string> arguments;     ///< the kernel of a sweep, an incident, or reports
  std::vector<std::string> program;       ///< what follows --, for capture and sweep
  std::vector<std::string> command_line;  ///< all of it, for a reload
  TestOptions test_options;               ///< for the commands that a report offers

  std::vector<std::string> gpus;
  std::vector<std::string> kernels;
  std::vector<std::string> exclude;
  std::optional<uint64_t> seed;
  std::filesystem::path state_dir;
  std::string node_name;
  std::optional<Endpoint> listen;
  bool json = false;
  uint32_t simulate = 0;
  std::string profile;  ///< of the simulated GPUs
  std::string scenario;
  std::vector<Injection> injections;

  double duration = 3600;  ///< in seconds, like the next four
  double max_age = 7 * 86400;
  double hang_timeout = 5;
  double idle_after = 60;
  double expire = 0;
  std::optional<double> timeout;
  std::optional<UnixTime> since;
  std::optional<UnixTime> until;
  bool lists_jobs = false;
  double duty = 1;
  bool hooks = false;
  std::vector<std::string> ignore_processes;
  std::string hold = kUsualHold;
  bool all_holds = false;
  std::vector<std::string> expect_hosts;
  uint32_t expect_gpus = 0;
  bool allow_faults = false;
  bool mps = false;
  bool loopback = false;
  bool lists_instructions = false;
  bool fail_fast = false;
  bool only_idle = false;
  std::vector<Limit> limits;  ///< those of the baseline too
  std::filesystem::path baseline;
  double baseline_tolerance = 0.05;
  std::string baseline_model;
  std::filesystem::path cublaslt;
  std::filesystem::path capsule_folder;
  std::vector<CapsuleInfo> capsules;  ///< those in that folder
  CaptureOrder capture;
  std::filesystem::path sanitizer;
  std::filesystem::path bundle;
  std::optional<MemoryRequest> memory;
  std::optional<double> max_temperature;
  std::optional<uint32_t> trials;
  std::filesystem::path html;
  std::filesystem::path junit;

  /// Whether it ends with a verdict on its own run.
  bool is_burn_in_or_check() const { return command == Command::burn_in || command == Command::check; }
  bool simulated() const { return simulate > 0; }
  bool injected() const { return !injections.empty(); }
  /// Null if there is no such capsule.
  const CapsuleInfo* find_capsule(const std::string& name) const;
  Watch watch() const { return {simulate, scenario, ignore_processes, profile}; }
};

/// The checks and reproducers that --kernels and --exclude leave. Simulated GPUs run no reproducers.
std::vector<SubjectName> selected_subjects(const Config& config);
/// `check` has only those that --kernels names.
std::vector<LinkCheck> selected_link_checks(const Config& config);
/// Every check and reproducer, the link checks and the capsules aside.
std::vector<SubjectName> all_subjects();

/// Throws UsageError if the name or wildcard matches no check or reproducer.
void check_kernel_pattern(const std::string& pattern, std::span<const CapsuleInfo> capsules = {});

/// Whether the name has the form of one, whatever cards there are.
bool is_index_or_uuid(const std::string& name);
constexpr const char* kAllGpus = "all";

/// Whether `name` means this card: its index, kAllGpus, or the start of its UUID, with or without "GPU-".
bool names_gpu(const std::string& name, const GpuIdentity& gpu);
bool names_gpu(std::span<const std::string> names, const GpuIdentity& gpu);
/// Throws UsageError if a name means none of the cards, or is the start of several UUIDs.
void check_gpu_names(std::span<const std::string> names, std::span<const GpuIdentity> gpus);
/// Those for the card's own checks.
std::vector<Injection> injections_for(const Config& config, const GpuIdentity& gpu);
std::optional<Fault> link_fault_for(const Config& config, LinkCheck check, const GpuIdentity& from,
                                    const GpuIdentity& to);

}  // namespace gpusoak
