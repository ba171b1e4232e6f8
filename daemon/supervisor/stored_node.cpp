#include "daemon/supervisor/stored_node.h"

#include <algorithm>

#include "daemon/ledger/state_file.h"
#include "daemon/ledger/state_writer.h"
#include "daemon/supervisor/places.h"
#include "daemon/support/exit.h"
#include "daemon/support/text.h"

namespace gpusoak {
namespace {

/// A failure follows from the evidence alone, so one that doesn't any more has ended.
std::optional<Judgement> last_judgement(const Standing& standing) {
  const auto judged = standing.latest<Judged>();
  const auto cleared = standing.latest<Cleared>();
  if (!judged || judged->fact.judgement.verdict() == Verdict::fail || (cleared && cleared->time > judged->time))
    return std::nullopt;
  return judged->fact.judgement;
}

void recall_verdict(GpuStatus& gpu, Recall recall) {
  const std::optional<Judgement> last = last_judgement(gpu.standing);
  if (gpu.judgement.reason != Reason::unavailable || !last) return;
  if (gpu.needs_drain ? last->verdict() != Verdict::pass : recall == Recall::all_cards) gpu.judgement = *last;
}

}  // namespace

void view_stored_node(const Config& config, const std::filesystem::path& file, Recall recall,
                      const std::function<void(const NodeStatus&)>& view) {
  Ledger ledger(read_state_file(file, Scrutiny::standings).standings);
  Node node(config, ledger, Origin::here_and_now());
  node.take_inventory({.problem = Obstacle{Cause::no_answer, "no daemon is running"}});
  NodeStatus status = node.status();
  status.is_stored = status.is_finished = true;
  for (GpuStatus& gpu : status.gpus) {
    recall_verdict(gpu, recall);
    if (const auto found = gpu.standing.latest<Found>()) status.versions.driver = found->fact.driver;
  }
  status.simulated = mode_of_state(file).simulated;
  status.injected = mode_of_state(file).injected || std::ranges::any_of(status.gpus, [](const GpuStatus& gpu) {
                      return std::ranges::any_of(gpu.standing.incidents, [](const Incident& incident) {
                        return incident.injected && !incident.cleared;
                      });
                    });
  view(status);
}

void change_stored_node(const Config& config, const std::filesystem::path& file,
                        const std::function<void(Node&)>& change) {
  const std::optional<FileDescriptor> lock = lock_state_dir(file.parent_path(), std::chrono::seconds(1));
  if (!lock)
    throw Refusal(ExitCode::inconclusive, fmt::format("another gpusoak is using {} and doesn't answer", file.string()));
  change_node_on(open_file_disk(file), config, Origin::here_and_now(), change);
}

void change_node_on(std::shared_ptr<Disk> disk, const Config& config, const Origin& origin,
                    const std::function<void(Node&)>& change) {
  StateWriter writer(std::move(disk), StateRole::owner, origin.boot);
  Ledger ledger = writer.load(origin.time);
  Node node(config, ledger, origin);
  change(node);
  const SyncResult result = writer.sync({ledger.take_journal(), origin.time, true, true});
  writer.disk().flag_in_memory(result.holds_evidence);
  if (result.error != "") throw Refusal(ExitCode::internal, result.error.value_or(""));
}

}  // namespace gpusoak
