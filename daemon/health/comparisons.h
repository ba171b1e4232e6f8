// The health warnings that come from comparing a card with its own ratings, and with the node's other cards.
#pragma once

#include "daemon/health/measurements.h"

namespace gpusoak {

/// `card` is one of `all`. Only cards of its model count as its neighbours.
HealthWarnings compare_card(const CardMeasurements& card, std::span<const CardMeasurements> all);
/// The heavy checks in which it is over 10% slower than the median of its neighbours.
std::vector<std::string> slower_than_neighbours(const CardMeasurements& card, std::span<const CardMeasurements> all);

}  // namespace gpusoak
