// One crossing on real GPUs.
//
// A trial moves a window of the sender's buffer into the receiver's, where it is compared. The window shifts with each
// trial, so what an earlier one left is as wrong as poison would be. Trials take turns on two lanes, each with its own
// streams and its own part of the receiver's buffer, so that the link stays busy while one lane compares.
//
// A fast card copies a window in less time than the host needs to launch the copy and its comparison, so peer_copy's
// trials are replayed as graphs. peer_access launches on both cards, and gives its trials to the streams one by one.
#pragma once

#include <array>

#include "kernels/device/steps.h"
#include "kernels/links/link_steps.h"
#include "kernels/links/stopwatch.h"

namespace gpusoak {

constexpr size_t kLanes = 2;
/// A round is one trial of each way of moving the data on each lane, and at least two.
constexpr uint32_t kRoundsPerGraph = 8;
/// Large enough to hide the gap between two steps, and small enough that the windows of one crossing stay in an H100's
/// L2. The cards' memories then don't hold the link back.
constexpr size_t kWindowWords = 12 * kMiB / sizeof(Word);

/// What a card needs for one crossing in one direction. All of it belongs to the device that is current when it's made.
struct Port {
  struct Lane {
    Stream stream = make_stream();
    Event done = make_ordering_event();
  };

  struct LaneScores {
    Scoreboard board;  ///< for the number of the trial, and the planted faults
    LinkScore link;
  };

  static Event make_ordering_event();

  std::array<Lane, kLanes> lanes = {};
  DeviceArray<Word> buffer = device_array<Word>(kLanes * kWindowWords);
  DeviceArray<LaneScores> scores = device_array<LaneScores>(kLanes);
  Stopwatch stopwatch = {};
};

struct End {
  int device;
  uint32_t sm_count;
  const Port& port;
};

/// `has_atomics` if the link carries them; PCIe mostly doesn't. May run on many threads at once.
CrossingOutcome cross(const Crossing& crossing, const End& sender, const End& receiver, bool has_atomics,
                      std::chrono::microseconds time);

}  // namespace gpusoak
