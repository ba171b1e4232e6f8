// history reads the state file itself, so it needs no daemon, and lags a running one by a few seconds at most.
#include <fmt/core.h>

#include "daemon/cli/commands.h"
#include "daemon/cli/node_access.h"
#include "daemon/cli/output.h"
#include "daemon/report/history_report.h"
#include "daemon/supervisor/places.h"
#include "daemon/support/terminal.h"

namespace gpusoak {

ExitCode show_history(const Config& config) {
  const std::vector<std::filesystem::path> files = existing_state_files(config);
  if (files.empty())
    throw Refusal(ExitCode::inconclusive,
                  "there is no history, since no state is in " + places_for(config).state_dir.string());
  const auto [asked, until] = asked_time(config);
  const UnixTime since = config.lists_jobs ? asked : static_cast<double>(day_of(asked)) * kSecondsPerDay;
  std::vector<CardHistory> cards = history_of_gpus(files.front(), since, config.gpus);
  std::vector<CardJobs> jobs;
  for (CardHistory& card : cards) {
    if (config.until) card.drop_after(until);
    if (config.lists_jobs)
      jobs.push_back({card, read_jobs(job_file_of(files.front()), card.identity.uuid, since, until)});
  }

  const Mode mode = mode_of_state(files.front());
  Json document = mode;
  document.update({{"format", 1}, {"since", iso_time(since)}, {"until", iso_time(until)}});
  std::string text =
      wrapped(fmt::format("History since {}{}{}, from {}", iso_time(since),
                          config.until ? " until " + iso_time(until) : "", mode.tag(), files.front().string()));
  if (config.json) {
    document["gpus"] = history_json(cards);
    if (config.lists_jobs) document["jobs"] = jobs_json(jobs);
  } else {
    text += config.lists_jobs ? jobs_text(jobs) : history_text(cards);
  }
  print(config, document, text);
  return ExitCode::pass;
}

}  // namespace gpusoak
