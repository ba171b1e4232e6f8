#include "metrics/statistics.h"

#include <algorithm>
#include <boost/math/distributions/binomial.hpp>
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

}  // namespace

double upper_bound(const Tally& tally) { return bound_above(tally, 0.05); }

double rarest_defect_seen(double operations) {
  constexpr double kShareThatShows = 0.95;
  return std::min(1.0, -std::log(0.05) / (kShareThatShows * operations));
}

double median(std::vector<double> values) { return boost::math::statistics::median(values); }

Interval interval(const Tally& tally) { return {bound_below(tally, 0.025), bound_above(tally, 0.025)}; }

std::vector<size_t> outliers(std::span<const uint64_t> observed, std::span<const double> expected) {
  const auto total = static_cast<double>(std::accumulate(observed.begin(), observed.end(), uint64_t{0}));
  const auto places = static_cast<double>(std::ranges::count_if(expected, [](double share) { return share > 0; }));
  std::vector<size_t> found;
  for (size_t place = 0; place < observed.size(); ++place) {
    const auto count = static_cast<double>(observed[place]);
    if (count <= expected[place]) continue;
    // Each failure had its own chance of landing here. A binomial with the mean chance has the heavier tail
    // (Hoeffding).
    const Binomial chance(total, std::min(1.0, expected[place] / total));
    if (cdf(complement(chance, count - 1)) * places < kBlameLevel) found.push_back(place);
  }
  return found;
}

}  // namespace gpusoak
