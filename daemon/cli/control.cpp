// status, clear and reload, which talk to the running daemon. Without one, status and clear use the stored state.
#include "daemon/cli/commands.h"
#include "daemon/cli/node_access.h"
#include "daemon/cli/output.h"
#include "daemon/report/headline.h"
#include "daemon/report/renderings.h"
#include "daemon/supervisor/effect.h"
#include "daemon/supervisor/places.h"
#include "daemon/supervisor/stored_node.h"
#include "daemon/support/control_socket.h"
#include "daemon/support/text.h"

namespace gpusoak {
namespace {

std::vector<GpuIdentity> clear_stored(const Config& config) {
  const std::vector<std::filesystem::path> files = existing_state_files(config);
  if (files.empty())
    throw Refusal(ExitCode::inconclusive,
                  "no daemon is running, and no state is in " + places_for(config).state_dir.string());
  std::vector<GpuIdentity> cards;
  change_stored_node(config, files.front(), [&](Node& node) {
    cards = node.cards().meant_by(config.gpus);
    node.clear(cards);
  });
  return cards;
}

}  // namespace

ExitCode show_status(const Config& config) {
  check_output_files(config);
  std::optional<Report> report = daemons_report(config, detail_for(config));
  if (!report) report = stored_drain(config);
  if (!report) {
    const std::string reason = "no daemon is running";
    print(config,
          {{"format", 1},
           {"verdict", "inconclusive"},
           {"reason_code", "unavailable"},
           {"reason", reason},
           {"drain", false},
           {"gpus", Json::array()}},
          fmt::format(
              "{}\n{}", painted("INCONCLUSIVE: " + reason, Tone::doubtful, ink_for(STDOUT_FILENO)),
              wrapped(fmt::format(
                  "No daemon answers in {}, and no failure is stored there. Start the service, or run gpusoak check.",
                  places_for(config).state_dir.string()))));
    if (config.state_dir.empty() && std::filesystem::exists(rehearsal_dir() / kStatusSocket)) {
      log::info("to see the simulated or injected one: gpusoak status --state-dir {}", rehearsal_dir().string());
    }
    return ExitCode::inconclusive;
  }
  narrow_to_named(*report, config.gpus);
  add_local_facts(*report, config, detail_for(config));
  print(config, *report);
  return exit_code(report->verdict,
                   config.html.empty() || write_output(config.html, report_page(*report, Occasion::saved)));
}

ExitCode reload(const Config& config) {
  if (!ask(config, kControlSocket, {{"command", "reload"}}))
    throw Refusal(ExitCode::inconclusive, "no daemon is running");
  print(config, {{"reloaded", true}}, "Reloaded the config.\n");
  return ExitCode::pass;
}

ExitCode clear_verdicts(const Config& config) {
  const std::optional<Json> answer = ask(config, kControlSocket, {{"command", "clear"}, {"gpus", config.gpus}});
  const auto [unsaved, are_free, cleared] = answer ? answer->get<Effect>() : Effect{.cleared = clear_stored(config)};
  Json report = {{"cleared", Json::array()}, {"saved", unsaved.empty()}};
  std::string text;
  for (const GpuIdentity& gpu : cleared) {
    report["cleared"].push_back({{"gpu", gpu.index}, {"uuid", gpu.uuid}});
    text += wrapped(fmt::format("Cleared GPU {} ({}). Its incidents stay in the history.", gpu.index, gpu.uuid));
  }
  if (!unsaved.empty()) {
    log::warning("the clear isn't saved yet, so it is undone if the daemon restarts first, or a burn-in runs: {}",
                 unsaved);
  }
  print(config, report, text);
  return ExitCode::pass;
}

}  // namespace gpusoak
