// export --bundle: all that a vendor needs to know about a card, in one file.
#include <fmt/core.h>

#include <boost/algorithm/string/predicate.hpp>

#include "daemon/cli/commands.h"
#include "daemon/cli/node_access.h"
#include "daemon/cli/output.h"
#include "daemon/report/history_report.h"
#include "daemon/report/narrowing.h"
#include "daemon/report/privacy.h"
#include "daemon/report/renderings.h"
#include "daemon/supervisor/places.h"
#include "daemon/support/archive.h"

namespace gpusoak {
namespace {

using Files = std::map<std::string, std::string>;

std::vector<std::string> wanted_gpus(const Config& config, const std::filesystem::path& state_file) {
  if (config.arguments.empty()) return config.gpus;
  const std::optional<Incident> incident = read_incident(state_file, config.arguments.front());
  if (!incident) throw UsageError(unknown_name("incident", config.arguments.front(), incident_ids(state_file)));
  return {incident->card.uuid};
}

/// A card that has been removed is in the history only.
void add_report(Files& files, Report report, std::span<const CardHistory> cards, bool wants_all) {
  const auto is_wanted = [&](const GpuReport& gpu) {
    return std::ranges::any_of(cards, [&](const CardHistory& card) { return card.identity.uuid == gpu.uuid; });
  };
  if (std::ranges::none_of(report.gpus, is_wanted)) return;
  if (!wants_all) narrow(report, is_wanted);
  files["report.html"] = report_page(report, Updates::never);
  files["report.txt"] = report_text(report);
  files["report.json"] = json_text(report_json(report), 2) + "\n";
}

void add_history(Files& files, std::span<const CardHistory> cards, const std::filesystem::path& state_file) {
  Json identities = Json::array();
  for (const CardHistory& card : cards) {
    Json& identity = identities.emplace_back(card.identity);
    identity.update({{"host", host_name()}, {"driver", card.driver_at(unix_now())}});
    for (const IncidentSummary& summary : card.incidents) {
      const std::optional<Incident> incident = read_incident(state_file, summary.id);
      if (incident && boost::all(summary.id, [](unsigned char letter) { return std::isalnum(letter) != 0; }))
        files[fmt::format("incidents/{}.json", summary.id)] = json_text(without_private_values(*incident), 2) + "\n";
    }
  }
  const Mode mode = mode_of_state(state_file);
  Json history = mode;
  history.update({{"format", 1}, {"gpus", history_json(cards)}});
  files["identity.json"] = json_text(identities, 2) + "\n";
  files["history.json"] = json_text(history, 2) + "\n";
  files["history.txt"] = fmt::format("History{}\n{}", mode.tag(), history_text(cards));
}

}  // namespace

ExitCode export_bundle(const Config& config) {
  if (config.bundle.extension() == ".zip") throw UsageError("--bundle writes a .tar.gz, so give the file such a name");
  check_output_files(config);
  const std::vector<std::filesystem::path> state_files = existing_state_files(config);
  if (state_files.empty())
    throw Refusal(ExitCode::inconclusive,
                  "there is nothing to export, since no state is in " + places_for(config).state_dir.string());
  const std::filesystem::path& state_file = state_files.front();
  const std::vector<std::string> names = wanted_gpus(config, state_file);
  std::vector<CardHistory> cards = history_of_gpus(state_file, 0, names);
  for (CardHistory& card : cards) card = without_private_values(std::move(card));

  Files files;
  std::optional<Report> report = daemons_report(config, Detail::pictures);
  if (!report) report = stored_report(config, state_file, Detail::pictures);
  if (report) add_report(files, without_private_values(*report), cards, names.empty());
  add_history(files, cards, state_file);
  if (!write_output(config.bundle, make_archive("gpusoak-bundle", files))) return ExitCode::internal;

  std::vector<std::string> contents;
  for (const auto& [name, content] : files) contents.push_back(name);
  print(config, {{"bundle", config.bundle}, {"files", contents}},
        wrapped(fmt::format("Wrote {}, with {} files. It has the host's name and the cards' serial numbers.",
                            config.bundle.string(), files.size())));
  return ExitCode::pass;
}

}  // namespace gpusoak
