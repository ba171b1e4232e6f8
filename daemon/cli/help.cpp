// --help and --version, from the tables of commands and settings.
#include <fmt/format.h>

#include <algorithm>

#include "daemon/cli/settings.h"
#include "daemon/support/terminal.h"
#include "kernels/core/build.h"

namespace gpusoak {
namespace {

constexpr const char* kExitCodes =
    "Exit codes: 0 pass, 1 a GPU failed, 2 inconclusive, 3 sweep found a bug, 64 bad arguments, 70 gpusoak's own "
    "error.";

const char* heading_of(const Setting& setting) {
  if (std::set<std::string>{"strict", "baseline", "baseline-tolerance", "at-least", "at-most"}.contains(setting.name))
    return "Limits, which fail a GPU as below_spec";
  return std::set<std::string>{"simulate", "scenario", "inject"}.contains(setting.name) ? "Rehearsals" : "Options";
}

}  // namespace

std::string general_help() {
  Rows rows;
  for (const CommandInfo& info : kCommands) {
    if (info.is_public()) rows.push_back({"", info.name, info.help});
  }
  return fmt::format(
      "Checks that GPUs always compute the right answer.\n\nUsage: gpusoak COMMAND [OPTIONS]\n\nSubcommands:\n{}\n{}{}",
      table_text(rows),
      wrapped("gpusoak COMMAND --help lists a command's options, and gpusoak --version what this binary needs."),
      wrapped(kExitCodes));
}

std::string command_help(const CommandInfo& info) {
  std::string text = fmt::format("{}\nUsage: gpusoak {} [OPTIONS]{}{}\n", wrapped(std::string(info.help) + "."),
                                 info.name, info.has_argument() ? " " : "", info.argument);
  if (info.has_argument())
    text += fmt::format("\nArguments:\n{}", table_text({{"", info.argument, info.argument_help}}));
  std::vector<std::pair<std::string, Rows>> sections{{"Options", {}}};
  for (const Setting& setting : settings()) {
    if (!setting.commands.contains(info.command)) continue;
    auto section = std::ranges::find(sections, heading_of(setting), &std::pair<std::string, Rows>::first);
    if (section == sections.end()) section = sections.insert(section, {heading_of(setting), {}});
    section->second.push_back({"", fmt::format("--{} {}", setting.name, setting.placeholder), setting.help});
  }
  sections.front().second.push_back({"", "--config FILE", "A TOML file with any of these settings; flags win"});
  for (const auto& [heading, rows] : sections) text += fmt::format("\n{}:\n{}", heading, table_text(rows));
  return fmt::format("{}\nExample:\n{}", text,
                     wrapped_command(fmt::format("gpusoak {} {}", info.name, info.example), "  "));
}

std::string version_text() {
  // A driver runs programs of every toolkit that has its major version of CUDA, or an earlier one.
  const int least_driver = cuda_version() >= 13000 ? 580 : 525;
  return fmt::format(
      "gpusoak {} (kernels {})\nBuilt with CUDA {}.{}, so it needs NVIDIA driver {} or later.\nGPU architectures: "
      "sm_{}",
      version(), build_id(), cuda_version() / 1000, cuda_version() % 1000 / 10, least_driver,
      fmt::join(built_architectures(), ", sm_"));
}

}  // namespace gpusoak
