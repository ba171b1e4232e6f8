// export --bundle: all that a vendor needs to know about a card, in one file.
#include <fmt/core.h>

#include "daemon/cli/commands.h"
#include "daemon/cli/node_access.h"
#include "daemon/cli/output.h"
#include "daemon/report/history_report.h"
#include "daemon/report/narrowing.h"
#include "daemon/report/privacy.h"
#include "daemon/report/renderings.h"
#include "daemon/report/vendor.h"
#include "daemon/supervisor/places.h"
#include "daemon/support/archive.h"

namespace gpusoak {
namespace {

class Bundle {
 public:
  /// Returns the UUIDs of the cards that it covers.
  std::set<std::string> add_report(const Report& whole, const std::set<std::string>& uuids) {
    const Report report = for_vendor(whole, uuids);
    files_["report.html"] = report_page(report, Occasion::for_vendor);
    files_["report.txt"] = report_text(report, Occasion::for_vendor);
    add_json("report.json", report_json(report));
    std::set<std::string> covered;
    for (const GpuReport& gpu : report.gpus) {
      covered.insert(gpu.uuid);
      for (const Incident& incident : gpu.incidents) add_incident(incident);
    }
    return covered;
  }

  void add_identity(const GpuIdentity& card, const std::string& driver, const Report& node) {
    identities_.emplace_back(card).update({{"host", node.host},
                                           {"driver", driver},
                                           {"system_serial", node.serials.system},
                                           {"board_serial", node.serials.board},
                                           {"chassis_serial", node.serials.chassis}});
    add_json("identity.json", identities_);
  }

  void add_history(std::vector<CardHistory> cards, const std::filesystem::path& state_file) {
    for (CardHistory& card : cards) {
      card = without_private_values(std::move(card));
      for (const IncidentSummary& summary : card.incidents) {
        if (const std::optional<Incident> incident = read_incident(state_file, summary.id)) add_incident(*incident);
      }
    }
    const Mode mode = mode_of_state(state_file);
    Json history = mode;
    history.update({{"format", 1}, {"gpus", history_json(cards)}});
    add_json("history.json", history);
    files_["history.txt"] = fmt::format("History{}\n{}", mode.tag(), history_text(cards));
  }

  const std::map<std::string, std::string>& files() const { return files_; }

 private:
  void add_json(const std::string& name, const Json& content) { files_[name] = json_text(content, 2) + "\n"; }

  void add_incident(const Incident& incident) {
    if (const auto name = file_in_bundle(incident)) add_json(*name, without_private_values(incident));
  }

  std::map<std::string, std::string> files_;
  Json identities_ = Json::array();
};

Bundle bundle_of_saved_report(const Config& config, const std::string& path) {
  Report report;
  try {
    report = read_saved_report(path);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{} isn't a usable report: {}", path, error.what()));
  }
  Report named = report;
  narrow_to_named(named, config.gpus);
  std::set<std::string> uuids;
  for (const GpuReport& gpu : named.gpus) {
    if (!config.gpus.empty()) uuids.insert(gpu.uuid);
  }
  Bundle bundle;
  uuids = bundle.add_report(report, uuids);
  for (const GpuReport& gpu : report.gpus) {
    if (uuids.contains(gpu.uuid)) bundle.add_identity(gpu.identity(), report.driver, report);
  }
  return bundle;
}

std::vector<std::string> wanted_gpus(const Config& config, const std::filesystem::path& state_file) {
  if (config.arguments.empty()) return config.gpus;
  const std::optional<Incident> incident = read_incident(state_file, config.arguments.front());
  if (!incident) throw UsageError(unknown_name("incident", config.arguments.front(), incident_ids(state_file)));
  return {incident->card.uuid};
}

/// The daemon's, or what the state says of the cards' last tests.
Report report_of_node(const Config& config, const std::filesystem::path& state_file) {
  std::optional<Report> report = daemons_report(config, Detail::pictures);
  if (!report) {
    report = stored_report(config, state_file, Detail::pictures, Recall::all_cards);
    if (!report) throw Refusal(ExitCode::inconclusive, "make the bundle from a saved report instead");
    if (!report->gpus.empty()) narrow(*report, [](const GpuReport& /*gpu*/) { return true; });
    report->warnings.clear();
  }
  add_local_facts(*report, config, Detail::pictures);
  return *report;
}

Bundle bundle_of_node(const Config& config) {
  const std::vector<std::filesystem::path> state_files = existing_state_files(config);
  if (state_files.empty())
    throw Refusal(ExitCode::inconclusive,
                  "there is nothing to export, since no state is in " + places_for(config).state_dir.string());
  const std::filesystem::path& state_file = state_files.front();
  std::vector<std::string> names = wanted_gpus(config, state_file);
  const std::vector<CardHistory> named = history_of_gpus(state_file, unix_now(), names);
  const Report report = report_of_node(config, state_file);

  Bundle bundle;
  // A card that has been removed is in the history only.
  std::set<std::string> uuids;
  for (const CardHistory& card : named) {
    if (std::ranges::count(report.gpus, card.identity.uuid, &GpuReport::uuid) > 0) uuids.insert(card.identity.uuid);
  }
  if (names.empty()) {
    bundle.add_report(report, {});
  } else if (!uuids.empty()) {
    std::ranges::copy(bundle.add_report(report, uuids), std::back_inserter(names));
  }
  const std::vector<CardHistory> cards = history_of_gpus(state_file, 0, names);
  for (const CardHistory& card : cards) bundle.add_identity(card.identity, card.driver_at(unix_now()), report);
  bundle.add_history(cards, state_file);
  return bundle;
}

}  // namespace

ExitCode export_bundle(const Config& config) {
  if (config.bundle.extension() == ".zip") throw UsageError("--bundle writes a .tar.gz, so give the file such a name");
  check_output_files(config);
  const bool is_of_a_file = !config.arguments.empty() && is_path(config.arguments.front());
  const Bundle bundle =
      is_of_a_file ? bundle_of_saved_report(config, config.arguments.front()) : bundle_of_node(config);
  const std::map<std::string, std::string>& files = bundle.files();
  if (!write_output(config.bundle, make_archive("gpusoak-bundle", files))) return ExitCode::internal;

  std::vector<std::string> contents;
  contents.reserve(files.size());
  for (const auto& [name, content] : files) contents.push_back(name);
  print(config, {{"bundle", config.bundle}, {"files", contents}},
        wrapped(fmt::format("Wrote {}, with {} files. It has the host's name and the serial numbers.",
                            config.bundle.string(), files.size())));
  return ExitCode::pass;
}

}  // namespace gpusoak
