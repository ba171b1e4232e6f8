#include "daemon/report/vendor.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/report/narrowing.h"
#include "daemon/report/privacy.h"

namespace gpusoak {
namespace {

std::string limit_flag(const MissedLimit& limit) {
  if (limit.kind == LimitKind::strict) return " --strict";
  return fmt::format(" --at-{} {}", limit.kind == LimitKind::at_most ? "most" : "least",
                     shell_word(fmt::format("{}={:.6g}", limit.name, limit.bound)));
}

std::vector<NextStep> steps_for_trial(const GpuReport& gpu) {
  const auto first = std::ranges::find_if(gpu.incidents, [&](const Incident& incident) {
    return !incident.cleared && gpu.reason_code.name == name_of(incident.kind) && file_in_bundle(incident);
  });
  if (first == gpu.incidents.end() || !first->subject().is_built_in())
    return {{"The trial that failed isn't in this archive. Test the card with all of gpusoak's own checks.",
             {"gpusoak burn-in --duration 1h"}}};
  return {{"With the card in any node, run the trial that failed. The file is in this archive.",
           {"gpusoak replay " + file_in_bundle(*first).value_or("")}},
          {"A rare fault may need a hot card and more time.",
           {"gpusoak burn-in --duration 1h --kernels " + shell_word(first->kernel)}}};
}

std::vector<NextStep> steps_to_repeat(const GpuReport& gpu) {
  using enum Reason;
  if (gpu.corrupt_link || gpu.reason_code == link_mismatch)
    return {{"With the cards in their slots, test the links between them.",
             {"gpusoak burn-in --duration 10m --kernels peer_copy,peer_access"}}};
  if (gpu.reason_code == below_spec) {
    std::string command = "gpusoak burn-in --duration 10m";
    for (const MissedLimit& limit : gpu.missed_limits) command += limit_flag(limit);
    return {{"With the card in its slot, measure it under load.", {command}}};
  }
  if (gpu.reason_code == mismatch || gpu.reason_code == crash || gpu.reason_code == hang) return steps_for_trial(gpu);
  if (gpu.drain)
    return {{"The driver has reported this. Read the card's own records, and then load it.",
             {"nvidia-smi -q", "nvidia-bug-report.sh", "gpusoak burn-in --duration 1h"}}};
  if (gpu.verdict == Verdict::pass && gpu.warnings.empty()) return {};
  return {{"Test the card under load.", {"gpusoak burn-in --duration 1h"}}};
}

}  // namespace

std::optional<std::string> file_in_bundle(const Incident& incident) {
  const bool is_plain =
      std::ranges::all_of(incident.id, [](unsigned char letter) { return std::isalnum(letter) != 0; });
  return is_plain ? std::optional(fmt::format("incidents/{}.json", incident.id)) : std::nullopt;
}

Report for_vendor(Report report, std::set<std::string> uuids) {
  const std::set<std::string> asked = uuids;
  for (const GpuReport& gpu : report.gpus) {
    if (asked.contains(gpu.uuid)) uuids.insert(gpu.link_partners.begin(), gpu.link_partners.end());
  }
  if (!uuids.empty()) narrow(report, [&](const GpuReport& gpu) { return uuids.contains(gpu.uuid); });
  report.next_steps.clear();
  for (GpuReport& gpu : report.gpus) {
    gpu.next_steps = steps_to_repeat(gpu);
    if (gpu.timeline) gpu.timeline->jobs.clear();
  }
  return without_private_values(std::move(report));
}

}  // namespace gpusoak
