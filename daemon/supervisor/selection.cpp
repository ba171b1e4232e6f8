// What the names in a config mean: which kernels, and which GPUs.
#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>

#include "daemon/protocol/injection_text.h"
#include "daemon/supervisor/config.h"
#include "daemon/support/exit.h"
#include "daemon/support/text.h"

namespace gpusoak {
namespace {

/// A kernel's name takes in its bugs as well.
bool matches(const std::string& pattern, const SubjectName& subject) {
  return fnmatch(pattern.c_str(), subject.text().c_str(), 0) == 0 || pattern == subject.kernel();
}

bool any_matches(std::span<const std::string> patterns, const SubjectName& subject) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches(pattern, subject); });
}

bool is_selected(const Config& config, const SubjectName& subject) {
  return (config.kernels.empty() || any_matches(config.kernels, subject)) && !any_matches(config.exclude, subject);
}

/// A command that shares the daemon's config, such as `status`, needn't be able to read its capsules.
bool selects_unread_capsules(const Config& config) {
  return config.capsules.empty() &&
         std::ranges::any_of(config.kernels, [](const std::string& name) { return SubjectName{name}.is_capsule(); });
}

}  // namespace

std::vector<SubjectName> all_subjects() {
  std::vector<SubjectName> subjects;
  for (const Kernel& kernel : all_kernels()) {
    subjects.push_back({kernel.name});
    for (const Form& form : kernel.forms) {
      if (form.is_reproducer()) subjects.push_back({kernel.name, form.name});
    }
  }
  return subjects;
}

const CapsuleInfo* Config::find_capsule(const std::string& name) const {
  const auto found = std::ranges::lower_bound(capsules, name, {}, &CapsuleInfo::name);
  return found != capsules.end() && found->name() == name ? &*found : nullptr;
}

void check_kernel_pattern(const std::string& pattern, std::span<const CapsuleInfo> capsules) {
  std::vector<std::string> valid;
  std::vector<SubjectName> subjects = all_subjects();
  for (const char* name : kLinkCheckNames) subjects.push_back({name});
  for (const CapsuleInfo& capsule : capsules) subjects.push_back(capsule.task.subject);
  for (const SubjectName& subject : subjects) {
    if (matches(pattern, subject)) return;
    valid.push_back(subject.text());
  }
  throw UsageError(unknown_name("kernel", pattern, valid));
}

std::vector<SubjectName> selected_subjects(const Config& config) {
  std::vector<SubjectName> subjects = all_subjects();
  const bool runs_reproducers = !config.simulated() && config.command != Command::check;
  std::erase_if(subjects, [&](const SubjectName& subject) {
    return !is_selected(config, subject) || (!runs_reproducers && subject.is_reproducer());
  });
  for (const CapsuleInfo& capsule : config.capsules) {
    const SubjectName& subject = capsule.task.subject;
    if (is_selected(config, subject) && (subject.is_check() || config.command != Command::check))
      subjects.push_back(subject);
  }
  if (subjects.empty() && selected_link_checks(config).empty() && !selects_unread_capsules(config)) {
    throw UsageError(fmt::format("--kernels and --exclude leave nothing to run{}",
                                 config.simulated() ? " (simulated GPUs run no reproducers)" : ""));
  }
  return subjects;
}

std::vector<LinkCheck> selected_link_checks(const Config& config) {
  std::vector<LinkCheck> checks;
  if (config.command == Command::check && config.kernels.empty()) return checks;
  for (const LinkCheck check : kLinkChecks) {
    if (is_selected(config, {name_of(check)})) checks.push_back(check);
  }
  return checks;
}

bool is_index_or_uuid(const std::string& name) {
  constexpr size_t kUuidLength = 40;
  const auto fits = [&](const char* pattern) { return fnmatch(pattern, name.c_str(), 0) == 0; };
  return fits("[0-9]") || fits("[1-9][0-9]") || (name.size() == kUuidLength && (fits("GPU-*") || fits("SIM-*")));
}

bool names_gpu(const std::string& name, const GpuIdentity& gpu) {
  // Anything shorter could be an index.
  constexpr size_t kShortest = 3;
  const std::string_view uuid = gpu.uuid;
  const std::string_view digits = uuid.substr(uuid.find('-') + 1);
  const bool begins_uuid = name.size() > uuid.size() - digits.size() && boost::istarts_with(uuid, name);
  const bool begins_digits = name.size() >= kShortest && boost::istarts_with(digits, name);
  return name == kAllGpus || name == std::to_string(gpu.index) || begins_uuid || begins_digits;
}

bool names_gpu(std::span<const std::string> names, const GpuIdentity& gpu) {
  return std::ranges::any_of(names, [&](const std::string& name) { return names_gpu(name, gpu); });
}

void check_gpu_names(std::span<const std::string> names, std::span<const GpuIdentity> gpus) {
  for (const std::string& name : names) {
    const auto count = std::ranges::count_if(gpus, [&](const GpuIdentity& gpu) { return names_gpu(name, gpu); });
    // A card that is gone may share its index with another.
    if (count == 1 || (count > 1 && (name == kAllGpus || is_index_or_uuid(name)))) continue;
    // A name that is nearly right would be another card's, so none is suggested.
    std::string text =
        count == 0 ? unknown_name("GPU", name, {}) : fmt::format("'{}' is the start of several GPUs' UUIDs", name);
    for (const GpuIdentity& gpu : gpus)
      text += fmt::format("{} {} ({})", &gpu == &gpus.front() ? "; the GPUs are" : ",", gpu.index, gpu.uuid);
    throw UsageError(text);
  }
}

std::vector<Injection> injections_for(const Config& config, const GpuIdentity& gpu) {
  std::vector<Injection> injections = config.injections;
  std::erase_if(injections, [&](const Injection& entry) {
    return is_for_links(entry) || (!entry.gpu.empty() && !names_gpu(entry.gpu, gpu));
  });
  return injections;
}

std::optional<Fault> link_fault_for(const Config& config, LinkCheck check, const GpuIdentity& from,
                                    const GpuIdentity& to) {
  const Pair pair{static_cast<uint32_t>(from.index), static_cast<uint32_t>(to.index)};
  for (const Injection& entry : config.injections) {
    const bool means_check = entry.kernel.empty() || entry.kernel == name_of(check);
    const bool means_gpu = entry.gpu.empty() || names_gpu(entry.gpu, from) || names_gpu(entry.gpu, to);
    if (is_for_links(entry) && means_check && means_gpu && entry.link.value_or(pair) == pair) return entry.fault;
  }
  return std::nullopt;
}

}  // namespace gpusoak
