#include "daemon/report/status.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace gpusoak {

void RecentSpeed::add(double per_second) {
  constexpr size_t kKept = 15;
  if (per_second <= 0) return;
  if (latest_.size() == kKept) latest_.erase(latest_.begin());
  latest_.push_back(per_second);
  median_ = median(latest_);
}

Tally Link::tally() const {
  Tally sum;
  for (const auto& [check, checked] : checks) sum += checked.tally;
  return sum;
}

LinkState Link::state() const {
  if (tally().failures > 0) return LinkState::corrupt;
  if (access == PeerAccess::none) return LinkState::not_applicable;
  if (access == PeerAccess::broken) return LinkState::failed_to_start;
  return passed_at ? LinkState::ok : LinkState::untested;
}

std::vector<std::pair<const GpuStatus&, const GpuStatus&>> NodeStatus::pairs() const {
  std::vector<std::pair<const GpuStatus&, const GpuStatus&>> found;
  if (link_checks.empty()) return found;
  for (const GpuStatus& from : gpus) {
    for (const GpuStatus& to : gpus) {
      if (&from != &to || loopback) found.emplace_back(from, to);
    }
  }
  return found;
}

void Work::add(const Result& result, UnixTime now) {
  const Launch& launch = result.trial.launch;
  const SubjectName name = result.trial.subject();
  SubjectWork& subject = subjects[name];
  subject.tally += result.tally;
  subject.by_occupancy[std::min(std::bit_floor(launch.blocks_per_sm), kOccupancyClasses.back())] += result.tally;
  if (launch.block > 0) subject.by_block_size[std::bit_ceil(std::max(launch.block, 32U))] += result.tally;
  subject.throughput.add(result.throughput);
  add_time(result.device_seconds, now);
  planted += result.planted;
  if (name.is_reproducer()) return;

  for (const auto& [sm, tiles] : result.evidence.by_sm.wrong_by_place()) wrong_tiles_by_sm[sm] += tiles;
  sms_seen |= SmSet(result.sms);
  subject.fresh_operations += result.fresh.total;
}

void Work::add_time(double seconds, UnixTime now) {
  constexpr double kShortestGap = 3;
  constexpr size_t kMostStretches = 200;
  last_trial = now;
  trial_seconds += seconds;
  if (tested.empty() || std::abs(now - seconds - tested.back().second) > kShortestGap)
    tested.emplace_back(now - seconds, now);
  tested.back().second = now;
  if (tested.size() > kMostStretches) tested.pop_front();
}

void Work::clear() {
  for (auto& [name, subject] : subjects) {
    if (name.is_reproducer()) continue;
    subject.by_occupancy.clear();
    subject.by_block_size.clear();
  }
  unconfirmed_before_clear = unconfirmed_mismatches;
}

void Trace::add(const Point& point) {
  constexpr size_t kMostPoints = 600;
  if (!point.temperature && !point.power) return;
  if (!points_.empty() && point.seconds - points_.back().seconds < spacing_) return;
  points_.push_back(point);
  if (points_.size() < kMostPoints) return;
  for (size_t i = 0; i < kMostPoints / 2; ++i) points_[i] = points_[2 * i];
  points_.resize(kMostPoints / 2);
  spacing_ *= 2;
}

void Health::add(const Telemetry& latest, double seconds_run) {
  telemetry = latest;
  trace.add({seconds_run, latest.get(Reading::temperature_celsius), latest.get(Reading::power_watts)});
  max_temperature = std::max(max_temperature, latest.get(Reading::temperature_celsius));
  max_power = std::max(max_power, latest.get(Reading::power_watts));
  for (const auto& [throttle, active] : latest.throttled) {
    if (active && throttle != Throttle::power_cap) throttled_by.insert(throttle);
  }
}

}  // namespace gpusoak
