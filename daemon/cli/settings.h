// The tables of commands and settings. Each setting is a flag, and with underscores for hyphens, a key in the config
// file.
#pragma once

#include <set>

#include "daemon/supervisor/config.h"

namespace gpusoak {

struct CommandInfo {
  Command command;
  const char* name;
  const char* help = "";  ///< empty for those that only gpusoak itself runs
  const char* example = "";
  const char* argument = "";
  const char* argument_help = "";

  bool is_public() const { return *help != '\0'; }
  bool has_argument() const { return *argument != '\0'; }
};

inline constexpr CommandInfo kCommands[] = {
    {Command::serve, "serve", "Test idle GPUs until stopped, and serve /metrics and a live page",
     "--listen :19400 --expect-gpus 8"},
    {Command::burn_in, "burn-in", "Test all GPUs and their links at full load, then give a verdict",
     "--duration 1h --expect-gpus 8 --strict --html report.html"},
    {Command::check, "check", "Run every check once, in a few seconds, then give a verdict", "--gpus 0,1"},
    {Command::status, "status", "Show the running daemon's verdicts, or the stored failures if none runs",
     "--gpus 3 --html gpu3.html"},
    {Command::history, "history", "Show past verdicts, incidents and daily counts, of removed cards too",
     "--gpus 3 --since 90d"},
    {Command::list, "list", "Show the checks, the known bugs and the GPUs", "--kernels 'gemm_*'"},
    {Command::sweep, "sweep", "Find out what a kernel's failures depend on", "--match softmax -- python3 train.py",
     "[KERNEL]",
     "A check, a known bug as KERNEL:BUG, a capsule, or a folder of capsules. Or end with -- PROGRAM ARGS... to record "
     "and sweep a program's kernels."},
    {Command::capture, "capture", "Run a program, and record its kernels or a whole step as capsules",
     "--output suite -- python3 train.py", "-- PROGRAM ARGS...", "The program, which needs no change"},
    {Command::qualify, "qualify", "Make checks of the capsules that always give their recorded bits", "suite --gpus 1",
     "DIR", "A folder of capsules, or one of them"},
    {Command::replay, "replay", "Run a failed trial again", "3f9a1c07be42 --gpus 5", "INCIDENT",
     "An incident's id, as status and history show it, or a file that export wrote"},
    {Command::export_incident, "export", "Write one file for the vendor, or print an incident as JSON",
     "--bundle gpu3.tar.gz --gpus 3", "[INCIDENT]",
     "An incident's id, as status and history show it. With --bundle, it only chooses the GPU; or name a report that "
     "burn-in --json wrote, to make the bundle from that."},
    {Command::selftest, "selftest", "Plant faults and show which were caught", "--gpus 0"},
    {Command::clear, "clear", "Start a GPU's verdict again, after a repair", "--gpus 3"},
    {Command::pause, "pause", "Stop testing GPUs, and return once their memory is free",
     "--gpus 0,1 --hold maintenance --expire 2h"},
    {Command::resume, "resume", "Release the hold of a pause, so that testing goes on", "--hold maintenance"},
    {Command::reload, "reload", "Have the daemon read its config again", "--state-dir /var/lib/gpusoak"},
    {Command::summarize, "summarize", "Merge many nodes' reports into one verdict",
     "reports/ --expect 'node[01-16]' --html fleet.html", "REPORT...",
     "Files that burn-in --json wrote, or folders of them"},
    {Command::worker, "worker"},
    {Command::monitor, "monitor"},
};

struct Setting {
  enum Arity { flag, one, many };

  std::string name;
  Arity arity;
  std::string placeholder;
  std::string help;
  std::set<Command> commands;  ///< those that it matters to, whose help lists it
  void (*apply)(Config&, const std::string& value);
  bool is_taken_by_all = false;  ///< so that a script can give every command the same flags

  bool is_for(Command command) const { return is_taken_by_all || commands.contains(command); }
  /// Applies the value, and notes it if a command that tests again has to have it too.
  void take(Config& config, const std::string& value) const;
};

const std::vector<Setting>& settings();

std::string general_help();
std::string command_help(const CommandInfo& info);
std::string version_text();
std::string manual_page();

/// Checks every key in the file, and applies those that the command takes and no flag has overridden.
void apply_config_file(const std::filesystem::path& path, const std::set<std::string>& overridden, Config& config);

/// Nothing if the command line only asked for help or the version. Throws UsageError.
std::optional<Config> parse_command_line(const std::vector<std::string>& words);

}  // namespace gpusoak
