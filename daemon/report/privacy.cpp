#include "daemon/report/privacy.h"

#include <algorithm>
#include <regex>

namespace gpusoak {
namespace {

constexpr const char* kPrivate = "(private)";

std::string without_words(const std::string& text) {
  static const std::regex word(R"(0x[0-9a-f]{8}\b)");
  return std::regex_replace(text, word, kPrivate);
}

std::string public_text(const std::string& text) {
  constexpr std::string_view kBeforeNames[] = {"paused by ", "--hold "};
  for (const std::string_view before : kBeforeNames) {
    if (const size_t place = text.find(before); place != std::string::npos)
      return text.substr(0, place + before.size()) + kPrivate;
  }
  return text.find(kCapsulePrefix) == std::string::npos ? text : without_words(text);
}

void make_public(std::vector<std::string>& texts) {
  for (std::string& text : texts) text = public_text(text);
}

}  // namespace

Incident without_private_values(Incident incident) {
  incident.text = public_text(incident.text);
  if (!incident.subject().is_capsule() || !incident.mismatch) return incident;
  incident.text = without_words(incident.text);
  incident.mismatch->explanation = without_words(incident.mismatch->explanation);
  for (WrongWord& word : incident.mismatch->wrong_words) word.expected = word.actual = kPrivate;
  return incident;
}

Report without_private_values(Report report) {
  report.reason = public_text(report.reason);
  make_public(report.warnings);
  for (GpuReport& gpu : report.gpus) {
    gpu.reason = public_text(gpu.reason);
    make_public(gpu.warnings);
    std::ranges::fill(gpu.holds, kPrivate);
    for (NextStep& step : gpu.next_steps) make_public(step.commands);
    for (Incident& incident : gpu.incidents) incident = without_private_values(std::move(incident));
    if (!gpu.timeline) continue;
    for (JobPeriod& job : gpu.timeline->jobs) job.name = kPrivate;
    for (Trouble& event : gpu.timeline->events) event.text = public_text(event.text);
  }
  if (!report.history || !report.history->events) return report;
  for (Trouble& event : *report.history->events) event.text = public_text(event.text);
  return report;
}

CardHistory without_private_values(CardHistory card) {
  for (EntryOf<Judged>& verdict : card.verdicts) verdict.fact.judgement.text = public_text(verdict.fact.judgement.text);
  for (IncidentSummary& incident : card.incidents) incident.text = public_text(incident.text);
  return card;
}

}  // namespace gpusoak
