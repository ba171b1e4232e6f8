#include "kernels/plan/itinerary.h"

#include <algorithm>

namespace gpusoak {
namespace {

constexpr uint32_t kAuditedLegs = 2;
/// All legs are meant to take equally long, and this many to fill the time. With fewer, more warps would idle at the
/// end.
constexpr uint32_t kPlannedLegs = 128;
static_assert(kAuditedLegs + kPlannedLegs <= kMostLegs);

}  // namespace

Itinerary::Itinerary(std::span<const RowId> rows, const WalkPositions& stored) {
  for (const RowId row : rows) {
    const auto found = stored.find(row_of(row).name);
    tracks_[row] = {found != stored.end() ? found->second : WalkPosition()};
  }
}

std::vector<Leg> Itinerary::touch_each() const {
  std::vector<Leg> legs;
  legs.reserve(tracks_.size());
  for (const auto& [row, track] : tracks_) legs.push_back({row, track.position.step, 1});
  return legs;
}

std::vector<Leg> Itinerary::next(Seconds length) {
  std::vector<std::pair<RowId, Track>> planned(tracks_.begin(), tracks_.end());
  std::vector<Leg> legs;
  double seconds_left = length.count();
  const auto add = [&](std::pair<RowId, Track>& entry, uint32_t steps) {
    auto& [row, track] = entry;
    legs.push_back({row, track.position.step, steps});
    track.position.step += steps;
    seconds_left -= steps * track.step_seconds;
  };

  const double leg_seconds = seconds_left / kPlannedLegs;
  for (; legs.size() < kAuditedLegs; ++audited_) add(planned[audited_ % planned.size()], 1);
  do {
    auto& least = *std::ranges::min_element(planned, {}, [](const auto& entry) {
      return planned_exposure(row_of(entry.first), entry.second.position.counted_steps());
    });
    const double step_seconds = least.second.step_seconds;
    add(least,
        step_seconds > 0 ? static_cast<uint32_t>(std::clamp<double>(leg_seconds / step_seconds, 1, kLongestLeg)) : 1);
  } while (seconds_left > leg_seconds / 2 && legs.size() < kMostLegs);
  return legs;
}

Seconds Itinerary::expected_time(std::span<const Leg> legs) const {
  double seconds = 0;
  for (const Leg& leg : legs) seconds += leg.steps * tracks_.at(leg.row).step_seconds;
  return Seconds(seconds);
}

void Itinerary::measure(std::span<const Leg> legs, std::span<const double> seconds) {
  for (size_t index = 0; index < legs.size(); ++index) {
    double& known = tracks_.at(legs[index].row).step_seconds;
    const double measured = seconds[index] / legs[index].steps;
    // A single step is slowed by cold caches. A longer leg depends on what ran beside it, so it only moves the
    // estimate.
    if (known == 0 || (legs[index].steps == 1 && measured < known)) known = measured;
    if (legs[index].steps > 1) known = (known + std::min(measured, 4 * known)) / 2;
  }
}

void Itinerary::advance(std::span<const Leg> legs) {
  for (const Leg& leg : legs) tracks_.at(leg.row).position.step = leg.end();
}

}  // namespace gpusoak
