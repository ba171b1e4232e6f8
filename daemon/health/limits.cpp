#include "daemon/health/limits.h"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/core/kernel.h"
#include "kernels/links/links.h"

namespace gpusoak {
namespace {

bool violates(const Limit& limit, double value, double bound) {
  return limit.kind == LimitKind::at_most ? value > bound : value < bound;
}

std::string value_text(const Limit& limit, double value) {
  if (named<Reading>(limit.name)) return value < 1e4 ? fmt::format("{:.4g}", value) : count_text(value);
  const Kernel* const kernel = find_kernel(limit.name);
  return speed_text(value, kernel == nullptr || kernel->load.unit == WorkUnit::bytes);
}

Assessment miss(const Limit& limit, const std::string& what, double value, double bound) {
  const char* const demand = limit.kind == LimitKind::at_most    ? "the limit is at most"
                             : limit.kind == LimitKind::at_least ? "the limit is at least"
                                                                 : "the baseline calls for at least";
  return {Assessment::missed,
          fmt::format("{} is {}, and {} {}", what, value_text(limit, value), demand, value_text(limit, bound))};
}

Assessment compare(const Limit& limit, double value) {
  return violates(limit, value, limit.bound) ? miss(limit, limit.name, value, limit.bound) : Assessment();
}

Assessment unmeasured(const std::string& what, bool may_come) {
  return {may_come ? Assessment::not_yet_measured : Assessment::not_measurable,
          fmt::format("{} has a limit, and wasn't measured", what)};
}

Assessment assess_warnings(const CardMeasurements& card) {
  if (!card.health_warnings) return {Assessment::not_measurable, "--strict needs a report that has health warnings"};
  if (card.health_warnings->empty()) return {};
  return {Assessment::missed, "--strict allows no health warning: " + join(*card.health_warnings, "; ")};
}

/// An upper limit is about the highest value. A lower one is about the lowest, unless the reading follows the load.
double value_for(const Limit& limit, Reading reading, const Range& range) {
  using enum Reading;
  if (limit.kind == LimitKind::at_most) return range.highest;
  if (reading == sm_clock_hertz || reading == memory_clock_hertz) return range.mean;
  const bool follows_load = reading == power_watts || reading == utilization_ratio || reading == memory_used_bytes ||
                            reading == temperature_celsius || reading == pcie_generation;
  return follows_load ? range.highest : range.lowest;
}

Assessment assess_reading(const Limit& limit, Reading reading, const CardMeasurements& card) {
  const auto range = card.under_load.find(reading);
  if (range == card.under_load.end()) return unmeasured(limit.name, card.under_load.empty());
  return compare(limit, value_for(limit, reading, range->second));
}

Assessment assess_speed(const Limit& limit, const CardMeasurements& card) {
  const auto speed = card.speeds.find(limit.name);
  if (speed != card.speeds.end()) return compare(limit, speed->second);
  Assessment assessment = unmeasured(limit.name, true);
  assessment.text += "; only heavy checks have a speed, and a burn-in needs five minutes to reach them all";
  return assessment;
}

std::optional<double> bound_of(const Limit& limit, const LinkSpeed& link) {
  if (link.check != limit.name) return std::nullopt;
  if (limit.kind != LimitKind::baseline) return limit.bound;
  const auto found = limit.bounds_by_pair.find(link.pair());
  return found == limit.bounds_by_pair.end() ? std::nullopt : std::optional(found->second);
}

/// The first pair of this card that the baseline has, and this node hasn't measured.
std::optional<std::string> lacking_pair(const Limit& limit, int index, const Measurements& node) {
  for (const CardMeasurements& other : node.cards) {
    const LinkSpeed wanted{limit.name, index, other.identity.index};
    const auto is_it = [&](const LinkSpeed& link) {
      return link.from == wanted.from && link.to == wanted.to && link.check == wanted.check;
    };
    if (other.may_be_linked && limit.bounds_by_pair.contains(wanted.pair()) && std::ranges::none_of(node.links, is_it))
      return fmt::format("{} to GPU {}", limit.name, wanted.to);
  }
  return std::nullopt;
}

/// One slow card slows a link of each of the others. So a link counts against the end that has more such links.
Assessment assess_links(const Limit& limit, int index, const Measurements& node) {
  std::vector<std::pair<LinkSpeed, double>> misses;
  std::map<int, int> misses_by_gpu;
  bool is_measured = false;
  for (const LinkSpeed& link : node.links) {
    const std::optional<double> bound = bound_of(limit, link);
    is_measured |= bound && (link.from == index || link.to == index);
    if (!bound || !violates(limit, link.bytes_per_second, *bound)) continue;
    misses.emplace_back(link, *bound);
    ++misses_by_gpu[link.from];
    ++misses_by_gpu[link.to];
  }
  for (const auto& [link, bound] : misses) {
    const int most = std::max(misses_by_gpu[link.from], misses_by_gpu[link.to]);
    if ((link.from == index || link.to == index) && misses_by_gpu[index] == most)
      return miss(limit, fmt::format("{} from GPU {} to GPU {}", link.check, link.from, link.to), link.bytes_per_second,
                  bound);
  }
  if (const auto pair = lacking_pair(limit, index, node)) return unmeasured(*pair, node.links.empty());
  if (is_measured) return {};
  if (limit.kind == LimitKind::baseline) return {Assessment::irrelevant};
  return unmeasured(limit.name, node.links.empty() && node.cards.size() > 1);
}

}  // namespace

Assessment assess(const Limit& limit, const CardMeasurements& card, const Measurements& node) {
  if (limit.kind == LimitKind::strict) return assess_warnings(card);
  if (const std::optional<Reading> reading = named<Reading>(limit.name)) return assess_reading(limit, *reading, card);
  if (!card.checks.contains(limit.name))
    return limit.kind == LimitKind::baseline ? Assessment{Assessment::irrelevant} : unmeasured(limit.name, false);
  return link_check_named(limit.name) ? assess_links(limit, card.identity.index, node) : assess_speed(limit, card);
}

std::vector<Limit> limits_from_baseline(const Measurements& good, double tolerance) {
  std::map<std::string, std::vector<double>> speeds;
  for (const CardMeasurements& card : good.cards) {
    for (const auto& [check, speed] : card.speeds) speeds[check].push_back(speed);
  }
  std::map<std::string, std::map<std::string, double>> link_bounds;
  for (const LinkSpeed& link : good.links) {
    // Within one card no link sets the pace, and a healthy one's speed varies by a tenth.
    if (link.from != link.to) link_bounds[link.check][link.pair()] = (1 - tolerance) * link.bytes_per_second;
  }

  std::vector<Limit> limits;
  limits.reserve(speeds.size() + link_bounds.size());
  for (const auto& [check, all] : speeds) limits.push_back({LimitKind::baseline, check, (1 - tolerance) * median(all)});
  for (const auto& [check, bounds] : link_bounds) limits.push_back({LimitKind::baseline, check, 0, bounds});
  return limits;
}

std::vector<std::string> limit_names() {
  std::vector<std::string> names = names_of<Reading>();
  for (const Kernel& kernel : all_kernels()) names.push_back(kernel.name);
  names.insert(names.end(), std::begin(kLinkCheckNames), std::end(kLinkCheckNames));
  return names;
}

}  // namespace gpusoak
