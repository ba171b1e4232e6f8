#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <boost/algorithm/string/trim.hpp>

#include "daemon/cli/settings.h"
#include "daemon/ledger/json.h"
#include "daemon/monitor/scenario.h"
#include "daemon/report/node_report.h"
#include "daemon/support/exit.h"
#include "daemon/support/text.h"

namespace gpusoak {
namespace {

void add_command(CLI::App& app, const CommandInfo& info, Config& config) {
  CLI::App& command = *app.add_subcommand(info.name);
  command.formatter_fn([&info](const CLI::App*, const std::string&, CLI::AppFormatMode) { return command_help(info); });
  if (info.has_argument() && info.command != Command::capture) {
    const bool is_optional = *info.argument == '[';
    const std::string name = boost::trim_copy_if(std::string(info.argument), boost::is_any_of("[]."));
    CLI::Option& argument = *command.add_option(name, config.arguments)->required(!is_optional);
    if (info.command != Command::summarize) argument.expected(1)->allow_extra_args(false);
  }
  command.add_option("--config");
  for (const Setting& setting : settings()) {
    if (!setting.is_for(info.command)) continue;
    const std::string name = "--" + setting.name;
    CLI::Option& option = *(setting.arity == Setting::flag ? command.add_flag(name) : command.add_option(name));
    option.multi_option_policy(setting.arity == Setting::many ? CLI::MultiOptionPolicy::TakeAll
                                                              : CLI::MultiOptionPolicy::TakeLast);
  }
}

/// CLI11 would only say that the word was not expected.
void refuse_leftovers(const CLI::App& app, const CLI::App* command) {
  const std::vector<std::string> leftovers = app.remaining(true);
  if (leftovers.empty() && command != nullptr) return;
  if (leftovers.empty()) throw UsageError("a command is needed, such as serve or burn-in; see gpusoak --help");
  const std::string word = leftovers.front().substr(0, leftovers.front().find('='));
  std::vector<std::string> valid;
  if (command == nullptr) {
    for (const CommandInfo& info : kCommands) {
      if (info.is_public()) valid.emplace_back(info.name);
    }
    throw UsageError(unknown_name("command", word, valid));
  }
  if (!word.starts_with('-') && command->get_name() == "capture")
    throw UsageError(fmt::format("put -- before the program: gpusoak capture --output DIR -- {}", word));
  if (!word.starts_with('-')) throw UsageError(fmt::format("{} takes no argument '{}'", command->get_name(), word));
  if (!app.remaining().empty())
    throw UsageError(fmt::format("options go after the command: gpusoak {} {}", command->get_name(), word));
  for (const CLI::Option* option : command->get_options()) valid.push_back(option->get_name());
  throw UsageError(unknown_name(command->get_name() + " option", word, valid));
}

void check_scenario(const std::string& path) {
  try {
    read_scenario(path);
  } catch (const Json::exception& error) {
    throw UsageError(fmt::format("--scenario: {}: {}", path, problem_text(error)));
  } catch (const std::exception& error) {
    throw UsageError(fmt::format("--scenario: {}: {}", path, error.what()));
  }
}

void read_baseline(Config& config) {
  const NodeReport good = read_node_report(config.baseline);
  const auto refuse = [&](const char* why) { throw UsageError(fmt::format("--baseline: {} {}", good.file, why)); };
  if (good.is_discounted(Discount::broken)) throw UsageError("--baseline: " + good.reason);
  if (good.verdict != Verdict::pass) refuse("isn't the report of a node that passed");
  config.baseline_model = good.cards.front().model;
  if (std::ranges::count(good.cards, config.baseline_model, &NodeReport::Card::model) != std::ssize(good.cards))
    refuse("has cards of several models");
  const std::vector<Limit> limits = limits_from_baseline(good.measurements, config.baseline_tolerance);
  if (limits.empty()) refuse("has no speeds; take the report of a burn-in of a minute or more");
  config.limits.insert(config.limits.end(), limits.begin(), limits.end());
}

void read_capsules(Config& config) {
  if (!config.capsule_folder.empty()) {
    config.capsule_folder = std::filesystem::weakly_canonical(config.capsule_folder);
    if (!std::filesystem::is_directory(config.capsule_folder))
      throw UsageError(fmt::format("--capsules: {} isn't a folder", config.capsule_folder.string()));
    check_folder_is_trusted(config.capsule_folder);
    config.capsules = read_capsule_folder(config.capsule_folder, config.simulated());
  }
  const bool runs_selection = config.is_burn_in_or_check() || config.command == Command::serve ||
                              config.command == Command::list || config.command == Command::selftest;
  if (!runs_selection) return;
  for (const std::string& pattern : config.kernels) check_kernel_pattern(pattern, config.capsules);
  if (config.capsules.empty() && config.command == Command::selftest) return;
  for (const std::string& pattern : config.exclude) check_kernel_pattern(pattern, config.capsules);
  for (const Injection& injection : config.injections) {
    if (SubjectName{injection.kernel}.is_capsule() && config.find_capsule(injection.kernel) == nullptr)
      throw UsageError(fmt::format("--inject: there is no capsule '{}'", injection.kernel));
  }
}

/// Moves what follows -- out of the words, since it isn't gpusoak's to parse.
std::vector<std::string> take_program(std::vector<std::string>& words) {
  const auto dashes = std::ranges::find(words, "--");
  if (dashes == words.end() || (words.front() != "capture" && words.front() != "sweep")) return {};
  std::vector<std::string> program(dashes + 1, words.end());
  words.erase(dashes, words.end());
  return program;
}

void apply_settings(const CLI::App& command, Config& config) {
  std::set<std::string> given;
  for (const Setting& setting : settings()) {
    const CLI::Option* const option = command.get_option_no_throw("--" + setting.name);
    if (option == nullptr || option->count() == 0) continue;
    given.insert(setting.name);
    try {
      for (const std::string& value : option->results())
        setting.take(config, value.empty() && setting.arity == Setting::flag ? "true" : value);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("--{}: {}", setting.name, error.what()));
    }
  }
  if (command.count("--config") > 0) apply_config_file(command.get_option("--config")->results().back(), given, config);
  if (!config.scenario.empty() && !config.simulated()) throw UsageError("--scenario needs --simulate");
  if (!config.scenario.empty() && (config.is_burn_in_or_check() || config.command == Command::serve))
    check_scenario(config.scenario);
  if (!config.baseline.empty()) read_baseline(config);
  read_capsules(config);
  if (config.command == Command::clear && !given.contains("gpus"))
    throw UsageError("clear needs --gpus, with indices, UUIDs or all");
  if (config.command == Command::export_incident && config.arguments.empty() && config.bundle.empty())
    throw UsageError("export needs an INCIDENT or --bundle FILE");
  if (!config.cublaslt.empty() && !std::filesystem::exists(config.cublaslt))
    throw UsageError(fmt::format("--cublaslt: {} doesn't exist", config.cublaslt.string()));
}

}  // namespace

std::optional<Config> parse_command_line(const std::vector<std::string>& words) {
  Config config;
  config.command_line = words;
  std::vector<std::string> own_words = words;
  config.program = take_program(own_words);
  CLI::App app;
  app.formatter_fn([](const CLI::App*, const std::string&, CLI::AppFormatMode) { return general_help(); });
  app.set_version_flag("--version", version_text());
  app.add_flag_callback("--manual", [] { throw CLI::CallForVersion(manual_page(), 0); })->group("");
  app.allow_extras()->require_subcommand(0, 1);
  for (const CommandInfo& info : kCommands) add_command(app, info, config);
  try {
    app.parse(std::vector(own_words.rbegin(), own_words.rend()));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  const CLI::App* const command = app.get_subcommands().empty() ? nullptr : app.get_subcommands().front();
  refuse_leftovers(app, command);
  config.command = std::ranges::find(kCommands, command->get_name(), &CommandInfo::name)->command;
  apply_settings(*command, config);
  return config;
}

}  // namespace gpusoak
