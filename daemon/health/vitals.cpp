#include "daemon/health/vitals.h"

#include <algorithm>

#include "daemon/health/symptoms.h"
#include "daemon/ledger/xids.h"

namespace gpusoak {
namespace {

constexpr double kRecentSeconds = 3600;
/// Four surveys in a row. The driver raises some flags for a moment whenever a clock changes.
constexpr double kSteadySeconds = 1.4;

constexpr Reading kCounters[] = {Reading::pcie_replays_total,        Reading::nvlink_errors_total,
                                 Reading::nvlink_crc_errors_total,   Reading::ecc_corrected_errors_total,
                                 Reading::remapped_rows_correctable, Reading::remapped_rows_uncorrectable,
                                 Reading::nvlink_replays_total};

}  // namespace

Range& Range::operator+=(const Range& more) {
  const Range old = samples > 0 ? *this : Range{more.lowest, 0, more.highest, 0};
  samples += more.samples;
  lowest = std::min(old.lowest, more.lowest);
  highest = std::max(old.highest, more.highest);
  mean = old.mean + (more.mean - old.mean) * (more.samples / samples);
  return *this;
}

void Rises::add(const Telemetry& telemetry, double seconds_run) {
  seconds_ = std::min(seconds_run, kWindowSeconds);
  for (const Reading counter : kCounters) {
    const std::optional<double> value = telemetry.get(counter);
    if (!value) continue;
    std::deque<Change>& changes = changes_[counter];
    const bool was_reset = !changes.empty() && *value < changes.back().value;
    if (was_reset) changes.clear();
    if (changes.empty() || *value != changes.back().value) changes.push_back({seconds_run, *value});
    while (changes.size() > 1 && changes[1].at < seconds_run - kWindowSeconds) changes.pop_front();
  }
}

double Rises::of(Reading counter) const {
  const auto found = changes_.find(counter);
  return found == changes_.end() ? 0 : found->second.back().value - found->second.front().value;
}

void Vitals::add(const Telemetry& telemetry, bool is_loaded, double seconds_run, Memory memory) {
  if (is_loaded) add_to_ranges(telemetry, std::min(1.0, seconds_run - last_added_at_), memory);
  last_added_at_ = seconds_run;
  rises_.add(telemetry, seconds_run);
  if (memory == Memory::recent)
    std::erase_if(xids_, [&](const auto& xid) { return seconds_run - xid.second > kRecentSeconds; });

  for (const Symptom& symptom : symptoms()) {
    const bool can_tell = is_loaded || !symptom.needs_load;
    const std::optional<std::string> text = can_tell ? symptom.look(telemetry, rises_) : std::nullopt;
    if (text) {
      const double since = true_since_.try_emplace(symptom.code, seconds_run).first->second;
      if (!symptom.flickers || seconds_run - since >= kSteadySeconds) sightings_[symptom.code] = {*text, seconds_run};
      continue;
    }
    true_since_.erase(symptom.code);
    const auto seen = sightings_.find(symptom.code);
    if (seen == sightings_.end() || memory == Memory::whole_run) continue;
    const bool is_over = symptom.is_event ? seconds_run - seen->second.at > kRecentSeconds : can_tell;
    if (is_over) sightings_.erase(seen);
  }
}

void Vitals::add_to_ranges(const Telemetry& telemetry, double seconds, Memory memory) {
  seconds_under_load_ += seconds;
  if (memory == Memory::recent && seconds_under_load_ - ranges_from_ > kRecentSeconds) {
    earlier_ranges_ = std::move(ranges_);
    ranges_.clear();
    ranges_from_ = seconds_under_load_;
  }
  for (const auto& [reading, value] : telemetry.readings) ranges_[reading] += {value, value, value, 1};
}

HealthWarnings Vitals::warnings() const {
  HealthWarnings warnings;
  for (const auto& [code, sighting] : sightings_) warnings[code] = sighting.text;
  std::vector<std::string> xids;
  for (const auto& [number, at] : xids_) xids.push_back(find_xid(number).text() + find_xid(number).advice());
  if (!xids.empty()) warnings[WarningCode::xid] = "the driver reported " + join(xids, ". It also reported ");
  return warnings;
}

Ranges Vitals::under_load() const {
  Ranges all = ranges_;
  for (const auto& [reading, range] : earlier_ranges_) all[reading] += range;
  return all;
}

}  // namespace gpusoak
