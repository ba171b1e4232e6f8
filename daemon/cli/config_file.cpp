#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>

#include "daemon/cli/settings.h"
#include "daemon/support/exit.h"
#include "daemon/support/files.h"
#include "daemon/support/text.h"

namespace gpusoak {
namespace {

constexpr size_t kConfigLimit = 256 << 10;

/// A value as it would be written after its flag.
std::string value_text(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* number = node.as_integer()) return std::to_string(number->get());
  if (const auto* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  throw UsageError("it takes a string, a number or a boolean");
}

void apply(const Setting& setting, const toml::node& node, Config& config) {
  if (setting.arity != Setting::many || !node.is_array()) return setting.take(config, value_text(node));
  for (const toml::node& item : *node.as_array()) setting.take(config, value_text(item));
}

}  // namespace

void apply_config_file(const std::filesystem::path& path, const std::set<std::string>& overridden, Config& config) {
  const auto refusal = [&](const toml::source_region& where, std::string_view what) {
    return UsageError(fmt::format("{}, line {}: {}", path.string(), where.begin.line, what));
  };
  toml::table table;
  try {
    table = toml::parse(read_file(path, kConfigLimit));
  } catch (const toml::parse_error& error) {
    throw refusal(error.source(), error.description());
  }

  std::vector<std::string> keys;
  for (const Setting& setting : settings()) std::ranges::replace(keys.emplace_back(setting.name), '-', '_');
  for (const auto& [key, node] : table) {
    const auto found = std::ranges::find(keys, key.str());
    if (found == keys.end()) throw refusal(key.source(), unknown_name("key", std::string(key.str()), keys));
    const Setting& setting = settings()[static_cast<size_t>(found - keys.begin())];
    // The file's address is the daemon's. A burn-in serves HTTP only if its own flag asks.
    const bool wanted = setting.name == "listen" ? config.command == Command::serve : setting.is_for(config.command);
    Config unused;
    try {
      apply(setting, node, wanted && !overridden.contains(setting.name) ? config : unused);
    } catch (const UsageError& error) {
      throw refusal(key.source(), fmt::format("{}: {}", key.str(), error.what()));
    }
  }
}

}  // namespace gpusoak
