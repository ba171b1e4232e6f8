#include <fmt/core.h>

#include <future>
#include <set>

#include "daemon/cli/commands.h"
#include "daemon/cli/output.h"
#include "daemon/report/fleet.h"

namespace gpusoak {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> report_files(std::span<const std::string> arguments) {
  std::set<fs::path> files;
  for (const std::string& argument : arguments) {
    std::error_code unreadable;
    for (const auto& file : fs::directory_iterator(argument, unreadable)) {
      if (file.path().extension() == ".json") files.insert(file.path());
    }
    // A file, or nothing at all, which is then named as a broken report.
    if (unreadable) files.insert(argument);
  }
  return {files.begin(), files.end()};
}

}  // namespace

ExitCode summarize(const Config& config) {
  check_output_files(config);
  const std::vector<fs::path> files = report_files(config.arguments);
  std::vector<NodeReport> reports(files.size());
  const size_t threads = std::clamp(std::thread::hardware_concurrency(), 1U, 16U);
  std::vector<std::future<void>> readers;
  for (size_t first = 0; first < threads; ++first) {
    readers.push_back(std::async(std::launch::async, [&, first] {
      for (size_t i = first; i < files.size(); i += threads) reports[i] = read_node_report(files[i]);
    }));
  }
  for (std::future<void>& reader : readers) reader.get();

  const auto has_its_model = [&](const NodeReport& report) {
    return std::ranges::count(report.cards, config.baseline_model, &NodeReport::Card::model) > 0;
  };
  if (!config.baseline.empty() && std::ranges::none_of(reports, has_its_model)) {
    throw UsageError(fmt::format("--baseline: {} is a report of another model: {}, which none of these reports has",
                                 config.baseline.string(), config.baseline_model));
  }
  for (NodeReport& report : reports) apply_limits(report, config.limits, config.baseline_model);

  const Fleet fleet = summarize_fleet(std::move(reports), config.expect_hosts, unix_now());
  print(config, fleet_json(fleet), fleet_text(fleet, ink_for(STDOUT_FILENO)));
  const bool written = write_output(config.html, fleet_page(fleet));
  return exit_code(fleet.verdict, written);
}

}  // namespace gpusoak
