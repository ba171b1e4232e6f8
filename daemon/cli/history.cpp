// history reads the state file itself, so it needs no daemon, and lags a running one by a few seconds at most.
#include <fmt/core.h>

#include "daemon/cli/commands.h"
#include "daemon/cli/node_access.h"
#include "daemon/cli/output.h"
#include "daemon/report/history_report.h"
#include "daemon/report/report.h"
#include "daemon/supervisor/places.h"

namespace gpusoak {

ExitCode show_history(const Config& config) {
  const std::vector<std::filesystem::path> files = existing_state_files(config);
  if (files.empty())
    throw Refusal(ExitCode::inconclusive,
                  "there is no history, since no state is in " + places_for(config).state_dir.string());
  const UnixTime since = static_cast<double>(day_of(std::max(0.0, unix_now() - config.since))) * kSecondsPerDay;
  const std::vector<CardHistory> cards = history_of_gpus(files.front(), since, config.gpus);

  Json document = {{"format", 1},
                   {"since", iso_time(since)},
                   {"simulated", is_simulated_state(files.front())},
                   {"injected", is_injected_state(files.front())}};
  if (config.json) document["gpus"] = history_json(cards);
  print(
      config, document,
      wrapped(fmt::format("History since {}{}, from {}", iso_time(since), mode_tag(document), files.front().string())) +
          (config.json ? "" : history_text(cards)));
  return ExitCode::pass;
}

}  // namespace gpusoak
