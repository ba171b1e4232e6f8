#include "metrics/statistics.h"

#include <algorithm>
#include <boost/math/distributions/binomial.hpp>
#include <boost/math/special_functions/binomial.hpp>
#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>
#include <numeric>

namespace gpusoak {
namespace {

/// Boost.Math computes doubles in long double by default, which makes a scrape of many bounds slow.
using Binomial =
    boost::math::binomial_distribution<double,
                                       boost::math::policies::policy<boost::math::policies::promote_double<false>>>;

double bound_above(const Tally& tally, double risk) {
  if (tally.failures >= tally.trials) return 1;
  return Binomial::find_upper_bound_on_p(static_cast<double>(tally.trials), static_cast<double>(tally.failures), risk);
}

double bound_below(const Tally& tally, double risk) {
  if (tally.failures == 0) return 0;
  return Binomial::find_lower_bound_on_p(static_cast<double>(tally.trials), static_cast<double>(tally.failures), risk);
}

/// The failures of some places, and their share of the exposure.
struct Part {
  double observed = 0;
  double expected = 0;

  Part operator+(const Part& other) const { return {observed + other.observed, expected + other.expected}; }
};

/// The logarithm of the chance that one part gets this many of the failures of both, or more. It is Chernoff's bound,
/// which is exact when the other part has none, and doesn't underflow as the binomial's own tail does.
double log_chance_of(const Part& part, const Part& rest) {
  const Part both = part + rest;
  const auto term = [&](const Part& one) {
    return one.observed == 0 ? 0 : one.observed * std::log(one.observed / both.observed * both.expected / one.expected);
  };
  return part.observed * rest.expected <= rest.observed * part.expected ? 0 : -term(part) - term(rest);
}

struct Split {
  size_t size = 0;
  Part rest = {};
};

/// How many of these places, the worst first, stand out most from the others as a set. 0 if no set does.
Split clearest_split(std::span<const Part> places) {
  std::vector<Part> from(places.size() + 1);
  for (size_t place = places.size(); place > 0; --place) from[place - 1] = from[place] + places[place - 1];
  Split clearest;
  double least = std::log(kBlameLevel);
  Part worst;
  for (unsigned size = 1; size < places.size() && places[size - 1].observed > 0; ++size) {
    worst = worst + places[size - 1];
    // Any set of this size could have been the worst. The sizes share the level as 1/2, 1/6, 1/12 and so on.
    const double sets = boost::math::binomial_coefficient<double>(places.size(), size) * size * (size + 1);
    const double log_chance = log_chance_of(worst, from[size]) + std::log(sets);
    if (log_chance >= least) continue;
    least = log_chance;
    clearest = {size, from[size]};
  }
  return clearest;
}

}  // namespace

double upper_bound(const Tally& tally) { return bound_above(tally, 0.05); }

double rarest_defect_seen(double operations) {
  constexpr double kShareThatShows = 0.95;
  return std::min(1.0, -std::log(0.05) / (kShareThatShows * operations));
}

double chance_of_all_on_one_side(const Tally& tally, uint64_t other_trials) {
  return std::pow(Tally{tally.trials + other_trials, tally.trials}.ratio(), static_cast<double>(tally.failures));
}

double median(std::vector<double> values) { return boost::math::statistics::median(values); }

Interval interval(const Tally& tally) { return {bound_below(tally, 0.025), bound_above(tally, 0.025)}; }

std::vector<size_t> outliers(std::span<const uint64_t> observed, std::span<const double> expected) {
  const auto part_of = [&](size_t place) { return Part{static_cast<double>(observed[place]), expected[place]}; };
  std::vector<size_t> places;
  for (size_t place = 0; place < std::min(observed.size(), expected.size()); ++place) {
    if (expected[place] > 0) places.push_back(place);
  }
  std::ranges::sort(places, std::greater(), [&](size_t place) { return part_of(place).observed / expected[place]; });
  std::vector<Part> parts;
  std::ranges::transform(places, std::back_inserter(parts), part_of);

  // A set that stands out is taken away, so that it doesn't hide places which fail less often.
  const double level = std::log(kBlameLevel / static_cast<double>(places.size()));
  std::vector<size_t> found;
  for (size_t first = 0;;) {
    const auto [size, rest] = clearest_split(std::span(parts).subspan(first));
    if (size == 0) break;
    for (const size_t end = first + size; first < end; ++first) {
      if (log_chance_of(parts[first], rest) < level) found.push_back(places[first]);
    }
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace gpusoak
