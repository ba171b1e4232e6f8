#include "daemon/report/findings.h"

#include <fmt/core.h>

#include <algorithm>

namespace gpusoak {
namespace {

std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }

std::vector<std::string> diagnosis_lines(const GpuReport& gpu) {
  // Checks whose failures follow the same thing share a line.
  std::map<std::pair<std::string, std::vector<uint32_t>>, std::map<std::string, std::string>> diagnoses;
  for (const Incident& incident : gpu.incidents) {
    if (!incident.cleared && incident.diagnosis)
      diagnoses[{incident.diagnosis->follows, incident.diagnosis->suspect_sms}][incident.kernel] =
          incident.diagnosis->text;
  }
  std::vector<std::string> lines;
  for (const auto& [cause, by_check] : diagnoses) {
    std::vector<std::string> others;
    for (const auto& [check, text] : by_check) others.push_back(check);
    others.erase(others.begin());
    lines.push_back(fmt::format("the failure of {} {}{}", by_check.begin()->first, by_check.begin()->second,
                                others.empty() ? "" : "; the same goes for " + join(others)));
  }
  return lines;
}

std::optional<std::string> instruction_line(const GpuReport& gpu, const InstructionReport& instruction) {
  const auto narrowed = std::ranges::find_if(gpu.incidents, [&](const Incident& incident) {
    return !incident.cleared && incident.instruction == instruction.name && incident.lane;
  });
  const bool is_narrowed = narrowed != gpu.incidents.end();
  std::vector<uint32_t> sms = instruction.suspect_sms.or_default();
  if (sms.empty() && is_narrowed) sms = narrowed->sms;
  if (sms.empty()) return std::nullopt;
  return fmt::format("{} was wrong on SM {}{}", instruction.name, join_numbers(sms),
                     is_narrowed ? ", first on " + lane_text(*narrowed).value_or("") : "");
}

std::vector<std::string> instruction_lines(const GpuReport& gpu) {
  constexpr size_t kListed = 5;
  std::vector<std::string> lines;
  for (const InstructionReport& instruction : gpu.instructions) {
    if (const auto line = instruction_line(gpu, instruction)) lines.push_back(*line);
  }
  const size_t count = lines.size();
  if (count <= kListed) return lines;
  lines.resize(kListed);
  lines.push_back(fmt::format("--json lists {} more instructions that were wrong", count - kListed));
  return lines;
}

/// Over all of its trials, of the check that failed most often.
std::optional<std::string> rate_line(const GpuReport& gpu) {
  const auto worst = std::ranges::max_element(gpu.kernels, {}, &CheckReport::failures);
  if (worst == gpu.kernels.end() || worst->failures == 0) return std::nullopt;
  const auto diagnosed = std::ranges::find_if(gpu.incidents, [&](const Incident& incident) {
    return !incident.cleared && incident.kernel == worst->kernel && incident.diagnosis;
  });
  const std::vector<uint32_t> sms = diagnosed == gpu.incidents.end()
                                        ? std::vector<uint32_t>()
                                        : diagnosed->diagnosis.value_or(Diagnosis()).suspect_sms;
  constexpr size_t kNamed = 8;
  const std::string where =
      sms.size() > kNamed ? fmt::format(", on {} SMs", sms.size()) : ", on SM " + join_numbers(sms);
  return fmt::format("{} was wrong in {} of {} trials, or {}{}", worst->kernel, worst->failures, worst->trials,
                     rate_text(worst->total().ratio()), sms.empty() ? "" : where);
}

std::optional<std::string> time_line(const GpuReport& gpu) {
  if (gpu.first_failure) {
    return fmt::format("it first failed at {}, and {}", gpu.first_failure->text(),
                       gpu.suspect_since ? "is suspect since " + gpu.suspect_since->text()
                                         : "too little was tested before that to say since when it is suspect");
  }
  const auto corruption = std::ranges::find_if(gpu.incidents, [](const Incident& incident) {
    return !incident.cleared && incident.kind == IncidentKind::link_mismatch;
  });
  if (gpu.corrupt_link && corruption != gpu.incidents.end())
    return "the link first corrupted data at " + corruption->time;
  if (gpu.missed_limits.empty()) return std::nullopt;
  return "it has missed the limit since " + std::ranges::min(gpu.missed_limits, {}, &MissedLimit::time).time.text();
}

}  // namespace

std::string outcome_of(const GpuReport& gpu) {
  if (gpu.verdict == Verdict::pass) return gpu.warnings.empty() ? "passed" : "passed, with warnings";
  return fmt::format("{}, {}", gpu.verdict == Verdict::fail ? "FAIL" : "inconclusive", gpu.short_reason);
}

std::string identity_line(const GpuReport& gpu) {
  return fmt::format("{}, serial {}, {}, PCI {}, part {}, VBIOS {}{}", or_dash(gpu.model), or_dash(gpu.serial),
                     or_dash(gpu.uuid), or_dash(gpu.pci), or_dash(gpu.part_number), or_dash(gpu.vbios),
                     gpu.ecc_mode ? ", ECC " + *gpu.ecc_mode : "");
}

std::optional<std::string> lane_text(const Incident& incident) {
  if (!incident.lane) return std::nullopt;
  return fmt::format("lane {}{}", *incident.lane,
                     incident.operands.empty() ? "" : ", with the operands " + join(incident.operands));
}

std::string main_finding(const GpuReport& gpu) {
  if (gpu.reason_code == Reason::mismatch) return rate_line(gpu).value_or(gpu.reason);
  return gpu.verdict == Verdict::fail ? gpu.reason : gpu.corrupt_link.value_or(gpu.reason);
}

std::vector<std::string> findings_on(const GpuReport& gpu) {
  std::vector<std::string> findings;
  const auto add = [&](const std::optional<std::string>& line) {
    if (line && !line->empty() && std::ranges::count(findings, *line) == 0) findings.push_back(*line);
  };
  add(main_finding(gpu));
  add(rate_line(gpu));
  for (const std::string& line : diagnosis_lines(gpu)) add(line);
  for (const std::string& line : instruction_lines(gpu)) add(line);
  add(time_line(gpu));
  if (gpu.reason_code == Reason::mismatch && main_finding(gpu) != gpu.reason)
    add("in its first wrong batch, " + gpu.reason);
  if (gpu.reason_code != Reason::busy && !gpu.holds.empty()) add("paused by " + join(gpu.holds));
  return findings;
}

}  // namespace gpusoak
