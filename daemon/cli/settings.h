// The tables of commands and settings. Each setting is a flag, and with underscores for hyphens, a key in the config
// file.
#pragma once

#include <set>

#include "daemon/supervisor/config.h"

namespace gpusoak {

struct CommandInfo {
  Command command;
  const char* name;
  const char* help;  ///< empty for those that only gpusoak itself runs
  const char* argument = nullptr;
};

inline constexpr CommandInfo kCommands[] = {
    {Command::serve, "serve", "Soak the GPUs until stopped, and serve /metrics"},
    {Command::burn_in, "burn-in", "Test all GPUs at full load, then give a verdict"},
    {Command::check, "check", "Run every check once, in a few seconds, then give a verdict"},
    {Command::status, "status", "Show the running daemon's verdicts, or the stored failures if none runs"},
    {Command::history, "history", "Show past verdicts, incidents and daily counts, of removed cards too"},
    {Command::list, "list", "Show the kernels, their bugs and the GPUs"},
    {Command::sweep, "sweep", "Map the failure rate of KERNEL or KERNEL:BUG over launch shapes", "KERNEL"},
    {Command::replay, "replay", "Run an incident again, from its id or its exported file", "INCIDENT"},
    {Command::export_incident, "export", "Print an incident as JSON, for replay elsewhere", "INCIDENT"},
    {Command::selftest, "selftest", "Plant faults and show which were caught"},
    {Command::clear, "clear", "Forget the verdicts of --gpus after a repair"},
    {Command::pause, "pause", "Give GPUs up, and return once their memory is free"},
    {Command::resume, "resume", "Release a hold, so that testing goes on"},
    {Command::reload, "reload", "Have the daemon read its config again"},
    {Command::summarize, "summarize", "Merge many nodes' JSON reports, or folders of them, into one verdict", "REPORT"},
    {Command::worker, "worker", ""},
    {Command::monitor, "monitor", ""},
};

struct Setting {
  enum Arity { flag, one, many };

  std::string name;
  Arity arity;
  std::string placeholder;
  std::string help;
  std::set<Command> commands;  ///< empty for all
  void (*apply)(Config&, const std::string& value);

  bool is_for(Command command) const { return commands.empty() || commands.contains(command); }
};

const std::vector<Setting>& settings();

std::string manual_page();

/// Checks every key in the file, and applies those that the command takes and no flag has overridden.
void apply_config_file(const std::filesystem::path& path, const std::set<std::string>& overridden, Config& config);

/// Nothing if the command line only asked for help or the version. Throws UsageError.
std::optional<Config> parse_command_line(const std::vector<std::string>& words);

}  // namespace gpusoak
