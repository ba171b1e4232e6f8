#include "daemon/cli/drafts.h"

#include <fmt/core.h>

#include "capsules/format/capsule_file.h"

namespace gpusoak {
namespace {

std::vector<CaptureEvent> make_capsules(Workbench& bench, const Capsule& capsule, const CapsuleDraftOrder& order) {
  const auto skipped = [&](const std::string& why) {
    return std::vector<CaptureEvent>{
        {CaptureEvent::skipped, capsule.wanted.empty() ? "the step" : capsule.title, "", why}};
  };
  try {
    return bench.run<CapsulesMade>(order).events;
  } catch (const CapsuleNotRun& error) {
    return skipped(error.why);
  } catch (const WorkerLost& error) {
    return skipped(fmt::format("it failed when its nodes ran one at a time: {}", error.what()));
  }
}

}  // namespace

std::vector<CaptureEvent> finish_drafts(const Config& config, const std::filesystem::path& folder) {
  std::vector<CaptureEvent> events;
  for (const std::filesystem::path& file : drafts_in(folder)) {
    const auto keep = [&](const std::exception& error) {
      events.push_back({.kind = CaptureEvent::failed,
                        .text = fmt::format("{}. The draft is kept in {}, and gpusoak qualify {} goes on with it.",
                                            error.what(), file.parent_path().string(), folder.string())});
    };
    try {
      const Capsule draft = read_capsule(file);
      Workbench bench(config, draft.card.uuid);
      const uint64_t most_bytes = draft.wanted.empty() ? kMostCapsuleBytes : config.capture.size_limit();
      const CapsuleTask task{SubjectName::of_capsule(draft.name(), false), std::filesystem::absolute(file)};
      std::ranges::move(
          make_capsules(bench, draft, {task, draft.wanted, std::filesystem::absolute(folder), most_bytes}),
          std::back_inserter(events));
      std::filesystem::remove_all(file.parent_path());
    } catch (const UsageError&) {
      throw;
    } catch (const std::runtime_error& error) {
      keep(error);
    }
  }
  return events;
}

std::vector<CaptureEvent> take_varying_nodes(Workbench& bench, const CapsuleInfo& step,
                                             const std::filesystem::path& folder) {
  const Capsule capsule = read_capsule(step.task.file);
  CapsuleDraftOrder order{step.task, {}, folder, kMostCapsuleBytes};
  std::set<std::pair<std::string, RecordedLaunch>> taken;
  for (uint32_t node = 0; node < capsule.nodes.size(); ++node) {
    if (!capsule.nodes[node].varies) continue;
    const KernelNode& kernel = *capsule.nodes[node].kernel();
    const bool is_new = taken.emplace(kernel.symbol, kernel.launch).second;
    if (is_new) order.nodes.push_back(node);
  }
  return order.nodes.empty() ? std::vector<CaptureEvent>() : make_capsules(bench, capsule, order);
}

}  // namespace gpusoak
