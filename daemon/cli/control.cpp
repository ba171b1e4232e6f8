// status, clear and reload, which talk to the running daemon. Without one, status and clear use the stored state.
#include "daemon/cli/commands.h"
#include "daemon/cli/output.h"
#include "daemon/ledger/state_file.h"
#include "daemon/report/report.h"
#include "daemon/supervisor/places.h"
#include "daemon/supervisor/stored_node.h"
#include "daemon/support/control_socket.h"
#include "daemon/support/text.h"

namespace gpusoak {
namespace {

std::optional<Json> ask(const Config& config, const char* socket, const Json& request) {
  for (const std::filesystem::path& directory : daemon_dirs(config)) {
    const std::optional<std::string> line = ask_daemon(directory / socket, json_text(request));
    if (!line) continue;
    Json answer = Json::parse(*line);
    if (answer.contains("error")) throw UsageError(answer.at("error"));
    return answer;
  }
  return std::nullopt;
}

/// Leaves the named GPUs, and the verdict over them.
void narrow(Json& report, const std::vector<std::string>& names) {
  std::vector<GpuIdentity> known;
  Json kept = Json::array();
  for (const Json& gpu : report.at("gpus")) {
    if (names_gpu(names, known.emplace_back(GpuIdentity{gpu.at("gpu"), gpu.at("uuid")}))) kept.push_back(gpu);
  }
  check_gpu_names(names, known);
  const Json worst = *std::max_element(kept.begin(), kept.end(),
                                       [](const Json& a, const Json& b) { return verdict_of(a) < verdict_of(b); });
  for (const char* key : {"verdict", "reason_code", "reason"}) report[key] = worst.at(key);
  report["gpus"] = kept;
  const auto is_kept = [&](const Json& index) {
    return std::any_of(kept.begin(), kept.end(), [&](const Json& gpu) { return gpu.at("gpu") == index; });
  };
  Json links = Json::array();
  for (const Json& link : report.value("links", Json::array())) {
    if (is_kept(link.at("from")) || is_kept(link.at("to"))) links.push_back(link);
  }
  report["links"] = links;
}

/// A failure is the one verdict that holds while nobody watches the cards.
std::optional<Json> stored_failure(const Config& config) {
  Config of_all_gpus = config;
  of_all_gpus.gpus.clear();
  for (const std::filesystem::path& file : existing_state_files(config)) {
    Json report;
    try {
      view_stored_node(of_all_gpus, file,
                       [&](const NodeStatus& node) { report = make_report(node, !config.html.empty()); });
    } catch (const DamagedState& damage) {
      log::warning("{} is damaged: {}", file.string(), damage.what());
      continue;
    }
    if (verdict_of(report) != Verdict::fail) continue;
    if (!config.gpus.empty()) narrow(report, config.gpus);
    if (verdict_of(report) == Verdict::fail) return report;
  }
  return std::nullopt;
}

Json clear_stored(const Config& config) {
  const std::vector<std::filesystem::path> files = existing_state_files(config);
  if (files.empty())
    throw Refusal(ExitCode::inconclusive,
                  "no daemon is running, and no state is in " + places_for(config).state_dir.string());
  Json report;
  change_stored_node(config, files.front(), [&](Node& node) { report = clearing_report(node.clear(config.gpus)); });
  return report;
}

}  // namespace

ExitCode show_status(const Config& config) {
  check_output_files(config);
  std::optional<Json> report = ask(config, kStatusSocket, {{"command", "status"}, {"pictures", !config.html.empty()}});
  if (!report) report = stored_failure(config);
  if (!report) {
    const std::string reason = "no daemon is running";
    print(config,
          {{"format", 1},
           {"verdict", "inconclusive"},
           {"reason_code", "unavailable"},
           {"reason", reason},
           {"gpus", Json::array()}},
          fmt::format("INCONCLUSIVE: {}\nNone answers in {}.\n", reason, places_for(config).state_dir.string()));
    if (config.state_dir.empty() && std::filesystem::exists(rehearsal_dir() / kStatusSocket)) {
      log::info("to see the simulated or injected one: gpusoak status --state-dir {}", rehearsal_dir().string());
    }
    return ExitCode::inconclusive;
  }
  if (!config.gpus.empty() && !report->at("gpus").empty()) narrow(*report, config.gpus);
  print(config, *report, report_text(*report));
  if (!config.html.empty()) write_output(config.html, report_page(*report, false));
  return exit_code(verdict_of(*report));
}

ExitCode reload(const Config& config) {
  if (!ask(config, kControlSocket, {{"command", "reload"}}))
    throw Refusal(ExitCode::inconclusive, "no daemon is running");
  print(config, {{"reloaded", true}}, "Reloaded the config.\n");
  return ExitCode::pass;
}

ExitCode clear_verdicts(const Config& config) {
  const std::optional<Json> answer = ask(config, kControlSocket, {{"command", "clear"}, {"gpus", config.gpus}});
  const Json report = answer ? *answer : clear_stored(config);
  std::string text;
  for (const Json& gpu : report.at("cleared")) {
    text += printable(fmt::format("Cleared GPU {} ({}); its incidents stay.", gpu.at("gpu").dump(),
                                  gpu.at("uuid").get<std::string>())) +
            "\n";
  }
  print(config, report, text);
  return ExitCode::pass;
}

}  // namespace gpusoak
