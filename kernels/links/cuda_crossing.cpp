#include "kernels/links/cuda_crossing.h"

#include <algorithm>
#include <cmath>

#include "kernels/device/graph_capture.h"

namespace gpusoak {
namespace {

/// Windows start at one of this many multiples of 256 words. Every round's length divides it, so a series of rounds
/// never ends on the window with which the next begins.
constexpr size_t kStarts = 60;
constexpr size_t kAlignment = 256;
/// Atomics are slow on a link, so their trials move this fraction of a window.
constexpr size_t kAtomicDivisor = 64;
/// Rounds or graphs of them in a timed stretch. The driver's queue has to hold them all.
constexpr uint32_t kMostQueuedLaunches = 32;
constexpr Seconds kLongEnough{2e-3};
constexpr size_t kLeastStretches = 3;
/// Stretches that the host couldn't queue in time.
constexpr uint32_t kMostMisses = 3;

enum class Way { copy, loads, stores, atomics };

/// One round of a lane, which has at least two trials.
std::vector<Way> ways_of(LinkCheck check, bool has_atomics) {
  if (check == LinkCheck::peer_copy) return {Way::copy, Way::copy};
  if (has_atomics) return {Way::loads, Way::stores, Way::atomics};
  return {Way::loads, Way::stores};
}

class Crosser {
 public:
  Crosser(const Crossing& crossing, const End& sender, const End& receiver, bool has_atomics)
      : crossing_(crossing), sender_(sender), receiver_(receiver), ways_(ways_of(crossing.check, has_atomics)) {
    use(sender);
    enqueue_fill({sender.port.buffer.get(), kWindowWords + kStarts * kAlignment}, crossing.data(), queue_of(sender, 0));
    finish(sender);
    use(receiver);
    Scores blank{};
    for (size_t lane = 0; lane < kLanes; ++lane) blank[lane].board.salt = crossing.seed + lane;
    GPUSOAK_CUDA(cudaMemcpyAsync(scores_of(0), blank.data(), sizeof blank, cudaMemcpyHostToDevice,
                                 queue_of(receiver, 0).stream));
    finish(receiver);
  }

  /// Loads the code, wakes the link, and makes the graphs.
  void warm_up() {
    run(1);
    if (crossing_.check != LinkCheck::peer_copy) return;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      cudaStream_t stream = queue_of(receiver_, lane).stream;
      graphs_.push_back(capture_graph(stream, [&] { enqueue_rounds(kRoundsPerGraph, lane, lane + 1); }));
      GPUSOAK_CUDA(cudaGraphUpload(graphs_.back().get(), stream));
    }
    finish(receiver_);
  }

  /// The pace so far sizes each later stretch.
  void run_for(Seconds time) const {
    const auto start = Clock::now();
    double rounds = 0;
    double next = time.count() == 0 ? typical_rounds() : 1;
    Seconds spent{0};
    do {
      run(static_cast<uint32_t>(next));
      rounds += next;
      spent = Clock::now() - start;
      next = std::ceil(rounds * ((time - spent) / spent));
    } while (spent < time / 2);
  }

  /// Bytes a second in the fastest of some stretches, or 0. A stretch grows until its two ends hardly count.
  double measure_for(Seconds time) const {
    const auto end = Clock::now() + time;
    const uint32_t most_rounds = kMostQueuedLaunches * typical_rounds();
    uint32_t rounds = 2;
    uint32_t misses = 0;
    std::vector<double> speeds;
    while (misses < kMostMisses && (speeds.size() < kLeastStretches || Clock::now() < end)) {
      const std::optional<Seconds> spent = time_rounds(rounds);
      if (!spent) {
        ++misses;
      } else if (*spent < kLongEnough && rounds < most_rounds) {
        rounds = std::min(4 * rounds, most_rounds);
      } else {
        speeds.push_back(rounds * bytes_per_round() / spent->count());
      }
    }
    return speeds.empty() ? 0 : std::ranges::max(speeds);
  }

  /// The device counts the trials, so one that never ran isn't among them.
  CrossingOutcome outcome() const {
    Scores seen{};
    GPUSOAK_CUDA(
        cudaMemcpyAsync(seen.data(), scores_of(0), sizeof seen, cudaMemcpyDeviceToHost, queue_of(receiver_, 0).stream));
    finish(receiver_);
    CrossingOutcome outcome;
    for (const auto& [board, link] : seen) {
      outcome.trials += board.progress.trials_done;
      outcome.planted += board.planted;
      outcome.failures += link.failures;
      if (link.has_wrong_word != 0) outcome.wrong_word = link.wrong_word;
    }
    return outcome;
  }

 private:
  using Scores = std::array<Port::LaneScores, kLanes>;

  static size_t words_of(Way way) { return way == Way::atomics ? kWindowWords / kAtomicDivisor : kWindowWords; }
  static void use(const End& end) { GPUSOAK_CUDA(cudaSetDevice(end.device)); }
  static Queue queue_of(const End& end, size_t lane) { return {end.port.lanes[lane].stream.get(), end.sm_count}; }
  Port::LaneScores* scores_of(size_t lane) const { return receiver_.port.scores.get() + lane; }

  static void finish(const End& end) {
    for (const Port::Lane& lane : end.port.lanes) GPUSOAK_CUDA(cudaStreamSynchronize(lane.stream.get()));
  }

  /// The fewest rounds that are launched as those of a long run are.
  uint32_t typical_rounds() const { return graphs_.empty() ? 1 : kRoundsPerGraph; }

  double bytes_per_round() const {
    size_t words = 0;
    for (const Way way : ways_) words += words_of(way);
    return static_cast<double>(kLanes * words * sizeof(Word));
  }

  /// What comes next on a lane of `next` waits for what `last`, the current device, has been given so far on one.
  static void hand_over(const End& last, size_t last_lane, const End& next, size_t next_lane) {
    const Port::Lane& finishing = last.port.lanes[last_lane];
    GPUSOAK_CUDA(cudaEventRecord(finishing.done.get(), finishing.stream.get()));
    use(next);
    GPUSOAK_CUDA(cudaStreamWaitEvent(queue_of(next, next_lane).stream, finishing.done.get()));
  }

  void enqueue_transfer(Way way, std::span<Word> to, const Word* from, size_t lane) const {
    if (way == Way::copy) {
      // With peer access enabled this does what cudaMemcpyPeerAsync does, which no graph can hold.
      GPUSOAK_CUDA(
          cudaMemcpyAsync(to.data(), from, to.size_bytes(), cudaMemcpyDefault, queue_of(receiver_, lane).stream));
      return;
    }
    if (way == Way::loads) return enqueue_move(to, from, queue_of(receiver_, lane));
    hand_over(receiver_, lane, sender_, lane);
    if (way == Way::stores) enqueue_move(to, from, queue_of(sender_, lane));
    if (way == Way::atomics) enqueue_atomic_move(to, from, queue_of(sender_, lane));
    hand_over(sender_, lane, receiver_, lane);
  }

  /// `offset` is the trial's place among those that are given to its lane at one time.
  void enqueue_trial(size_t lane, uint32_t offset) const {
    const Way way = ways_[offset % ways_.size()];
    const size_t start = offset % kStarts * kAlignment;
    const std::span<Word> to(receiver_.port.buffer.get() + lane * kWindowWords, words_of(way));
    enqueue_transfer(way, to, sender_.port.buffer.get() + start, lane);

    const Queue queue = queue_of(receiver_, lane);
    Port::LaneScores* const scores = scores_of(lane);
    const Frame frame{.progress = &scores->board.progress, .trial_offset = offset, .slots = 1};
    if (crossing_.fault) enqueue_fault(*crossing_.fault, frame, to, &scores->board, queue.stream);
    enqueue_link_comparison(to, crossing_.data(), static_cast<uint32_t>(start), frame, &scores->link, queue);
  }

  void enqueue_rounds(uint32_t rounds, size_t first_lane, size_t end_lane) const {
    const auto trials = static_cast<uint32_t>(rounds * ways_.size());
    for (uint32_t offset = 0; offset < trials; ++offset) {
      for (size_t lane = first_lane; lane < end_lane; ++lane) enqueue_trial(lane, offset);
    }
    for (size_t lane = first_lane; lane < end_lane; ++lane)
      enqueue_advance(&scores_of(lane)->board, trials, queue_of(receiver_, lane).stream);
  }

  /// On every lane.
  void enqueue_run(uint32_t rounds) const {
    const uint32_t replays = graphs_.empty() ? 0 : rounds / kRoundsPerGraph;
    for (uint32_t i = 0; i < replays * kLanes; ++i)
      GPUSOAK_CUDA(cudaGraphLaunch(graphs_[i % kLanes].get(), queue_of(receiver_, i % kLanes).stream));
    enqueue_rounds(rounds - replays * kRoundsPerGraph, 0, kLanes);
  }

  void run(uint32_t rounds) const {
    enqueue_run(rounds);
    finish(receiver_);
  }

  std::optional<Seconds> time_rounds(uint32_t rounds) const {
    return receiver_.port.stopwatch.time(queue_of(receiver_, 0).stream, [&] {
      for (size_t lane = 1; lane < kLanes; ++lane) hand_over(receiver_, 0, receiver_, lane);
      enqueue_run(rounds);
      for (size_t lane = 1; lane < kLanes; ++lane) hand_over(receiver_, lane, receiver_, 0);
    });
  }

  const Crossing& crossing_;
  const End& sender_;
  const End& receiver_;
  std::vector<Way> ways_;
  std::vector<GraphExec> graphs_;  ///< one for each lane, or none
};

}  // namespace

Event Port::make_ordering_event() {
  cudaEvent_t event = nullptr;
  GPUSOAK_CUDA(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  return Event(event);
}

CrossingOutcome cross(const Crossing& crossing, const End& sender, const End& receiver, bool has_atomics,
                      std::chrono::microseconds time) {
  Crosser crosser(crossing, sender, receiver, has_atomics);
  crosser.warm_up();
  double speed = 0;
  if (crossing.is_timed) {
    speed = crosser.measure_for(time);
  } else {
    crosser.run_for(time);
  }
  CrossingOutcome outcome = crosser.outcome();
  outcome.bytes_per_second = speed;
  return outcome;
}

}  // namespace gpusoak
