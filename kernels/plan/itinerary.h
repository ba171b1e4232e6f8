// Which legs a card walks next: always of the instruction that has had least.
#pragma once

#include <chrono>

#include "kernels/device/walker.h"
#include "kernels/instructions/exposure.h"

namespace gpusoak {

class Itinerary {
 public:
  /// A row that `stored` lacks starts at its first step.
  Itinerary(std::span<const RowId> rows, const WalkPositions& stored);

  bool empty() const { return tracks_.empty(); }
  /// The next step of every row. It has to come first, since it measures their speeds.
  std::vector<Leg> touch_each() const;
  /// Legs that take about this long together. The first few are single steps of the rows in turn, for the host to
  /// audit.
  std::vector<Leg> next(Seconds length);
  Seconds expected_time(std::span<const Leg> legs) const;

  /// `seconds` is each leg's time.
  void measure(std::span<const Leg> legs, std::span<const double> seconds);
  /// Until this is called, the same operands come again.
  void advance(std::span<const Leg> legs);

 private:
  struct Track {
    WalkPosition position;
    double step_seconds = 0;  ///< 0 if unmeasured
  };

  std::map<RowId, Track> tracks_;
  RowId audited_ = 0;
};

}  // namespace gpusoak
