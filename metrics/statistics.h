// What counts of trials and failures allow one to say. All of it assumes independent trials.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace gpusoak {

struct Tally {
  uint64_t trials = 0;
  uint64_t failures = 0;

  Tally& operator+=(const Tally& other) {
    trials += other.trials;
    failures += other.failures;
    return *this;
  }
  bool operator==(const Tally&) const = default;
  double ratio() const { return trials == 0 ? 0 : static_cast<double>(failures) / static_cast<double>(trials); }
};

struct Interval {
  double lower = 0;
  double upper = 1;
};

/// The exact one-sided 95% bound on the failure rate.
double upper_bound(const Tally& tally);
/// The exact two-sided 95% interval (Clopper and Pearson).
Interval interval(const Tally& tally);

/// The lowest rate per operation of a defect that this many fresh operations would have shown, with 95% confidence. It
/// allows for one wrong result in twenty not reaching the output.
double rarest_defect_seen(double operations);

/// The chance that all failures would be among these trials, and none among the others, if both had the same rate.
double chance_of_all_on_one_side(const Tally& tally, uint64_t other_trials);

/// Of one value or more.
double median(std::vector<double> values);

/// The chance, over all places together, of naming one when failures are in fact spread evenly. It is far below the
/// 1% that is promised, because the test is repeated as failures come in.
constexpr double kBlameLevel = 0.0005;

/// The places whose count of failures is too high for chance. `expected` is what each would have if the same failures
/// had been spread in proportion to exposure. They may be most of the places, as long as the others
/// are clearly better. Places without exposure don't count towards the correction.
std::vector<size_t> outliers(std::span<const uint64_t> observed, std::span<const double> expected);

}  // namespace gpusoak
