#include "daemon/report/headline.h"

#include <fmt/core.h>

#include <algorithm>

namespace gpusoak {
namespace {

/// GPUs that have one reason.
struct Group {
  std::string reason;
  std::vector<int> indices;
};

/// Failures first.
std::vector<Group> groups_of(std::span<const GpuReport> gpus) {
  std::vector<Group> groups;
  for (const Verdict verdict : {Verdict::fail, Verdict::inconclusive}) {
    for (const GpuReport& gpu : gpus) {
      if (gpu.verdict != verdict) continue;
      auto group = std::ranges::find(groups, gpu.short_reason, &Group::reason);
      if (group == groups.end()) group = groups.insert(group, {gpu.short_reason, {}});
      group->indices.push_back(gpu.gpu);
    }
  }
  return groups;
}

std::vector<std::string> texts_of(const std::vector<Group>& groups) {
  std::vector<std::string> complaints;
  complaints.reserve(groups.size() + 1);
  for (const auto& [reason, indices] : groups)
    complaints.push_back(fmt::format("GPU {}: {}", indices_text(indices), reason));
  return complaints;
}

/// Leaves out the last complaints if they don't fit.
std::string one_line(const std::string& word, std::vector<std::string> complaints) {
  for (size_t dropped = 0;; ++dropped) {
    const std::string more = dropped > 0 ? fmt::format("; +{} more", dropped) : "";
    std::string line = printable(fmt::format("{}: {}{}", word, join(complaints, "; "), more));
    if (line.size() <= kTerminalWidth) return line;
    if (complaints.size() == 1) return line.substr(0, kTerminalWidth - 3) + "...";
    complaints.pop_back();
  }
}

std::string pass_text(std::span<const GpuReport> gpus) {
  const auto passed = static_cast<size_t>(std::ranges::count(gpus, Verdict::pass, &GpuReport::verdict));
  if (passed < gpus.size()) return fmt::format("{} of {} GPUs passed, and the others were busy", passed, gpus.size());
  return passed == 1 ? "1 GPU passed" : fmt::format("all {} GPUs passed", passed);
}

std::vector<std::string> remarks_on_pass(std::span<const GpuReport> gpus) {
  std::vector<int> warned;
  for (const GpuReport& gpu : gpus) {
    if (!gpu.warnings.empty()) warned.push_back(gpu.gpu);
  }
  if (warned.empty()) return {pass_text(gpus)};
  return {pass_text(gpus), "warnings for GPU " + indices_text(warned)};
}

std::vector<std::string> complaints_of(const Report& report) {
  const std::vector<GpuReport>& gpus = report.gpus;
  const std::vector<Group> groups = groups_of(gpus);
  if (groups.empty()) return {report.reason};
  // A card that was never seen has no index, so it can't be a group.
  const bool lacks_unknown_card = report.problem && report.problem->cause == Cause::missing &&
                                  std::ranges::count(groups, name_of(Reason::missing), &Group::reason) == 0;
  // "GPU 5 of 1" would only puzzle the reader of a report on some of the node's GPUs.
  const bool counts_from_zero = gpus.back().gpu == std::ssize(gpus) - 1;
  if (groups.size() == 1 && !lacks_unknown_card && counts_from_zero)
    return {fmt::format("GPU {} of {}: {}", indices_text(groups.front().indices), gpus.size(), groups.front().reason)};
  std::vector<std::string> complaints = texts_of(groups);
  if (lacks_unknown_card) complaints.emplace_back("a GPU missing");
  return complaints;
}

}  // namespace

std::string indices_text(const std::vector<int>& indices) {
  constexpr size_t kShortestRange = 4;
  std::vector<std::string> parts;
  for (size_t first = 0; first < indices.size();) {
    size_t length = 1;
    while (first + length < indices.size() && indices[first + length] == indices[first + length - 1] + 1) ++length;
    if (length < kShortestRange) length = 1;
    parts.push_back(length == 1 ? std::to_string(indices[first])
                                : fmt::format("{}-{}", indices[first], indices[first + length - 1]));
    first += length;
  }
  return join(parts, ",");
}

Tone tone_of(Verdict verdict) {
  constexpr Tone kTones[] = {Tone::good, Tone::doubtful, Tone::bad};
  return kTones[static_cast<size_t>(verdict)];
}

Tone tone_of(const GpuReport& gpu) {
  return std::max(tone_of(gpu.verdict), gpu.warnings.empty() ? Tone::good : Tone::doubtful);
}

Tone tone_of(const Report& report) {
  const bool has_warning = std::ranges::any_of(report.gpus, [](const GpuReport& gpu) { return !gpu.warnings.empty(); });
  return std::max(tone_of(report.verdict), has_warning ? Tone::doubtful : Tone::good);
}

std::string verdict_word(Verdict verdict, const Mode& mode) {
  constexpr const char* kWords[] = {"PASS", "INCONCLUSIVE", "FAIL"};
  return kWords[static_cast<size_t>(verdict)] + mode.tag();
}

std::string headline(const Report& report) {
  const std::string word = verdict_word(report.verdict, report);
  return one_line(word, report.verdict == Verdict::pass ? remarks_on_pass(report.gpus) : complaints_of(report));
}

std::string drain_line(const Report& report) {
  std::vector<GpuReport> unfit;
  std::ranges::copy_if(report.gpus, std::back_inserter(unfit), &GpuReport::drain);
  return unfit.empty() ? "" : one_line("DRAIN" + report.tag(), texts_of(groups_of(unfit)));
}

}  // namespace gpusoak
