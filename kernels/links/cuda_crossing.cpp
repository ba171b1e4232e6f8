#include "kernels/links/cuda_crossing.h"

#include <algorithm>
#include <cmath>

namespace gpusoak {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

/// Windows start at one of this many multiples of 256 words. No lane comes back to one within a round.
constexpr size_t kStarts = 61;
constexpr size_t kAlignment = 256;
/// Atomics are slow on a link, so their trials move this fraction of a window.
constexpr size_t kAtomicDivisor = 64;

enum class Way { copy, loads, stores, atomics };

std::vector<Way> ways_of(LinkCheck check, bool has_atomics) {
  if (check == LinkCheck::peer_copy) return {Way::copy};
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
    Port::Scores blank{};
    blank.planting.salt = crossing.seed;
    GPUSOAK_CUDA(cudaMemcpyAsync(scores(), &blank, sizeof blank, cudaMemcpyHostToDevice, queue_of(receiver, 0).stream));
    finish(receiver);
  }

  /// Enough trials for each way to have a turn on each lane.
  uint32_t round() const { return static_cast<uint32_t>(kLanes * ways_.size()); }

  /// Returns the bytes that were moved.
  double run(uint32_t trials) {
    double words = 0;
    for (uint32_t i = 0; i < trials; ++i) words += static_cast<double>(enqueue_trial(trials_++));
    finish(receiver_);
    return words * sizeof(Word);
  }

  CrossingOutcome outcome() const {
    Port::Scores seen{};
    GPUSOAK_CUDA(cudaMemcpyAsync(&seen, scores(), sizeof seen, cudaMemcpyDeviceToHost, queue_of(receiver_, 0).stream));
    finish(receiver_);
    CrossingOutcome outcome{.trials = trials_, .planted = seen.planting.planted};
    for (const LinkScore& lane : seen.lanes) {
      outcome.failures += lane.failures;
      if (lane.has_wrong_word != 0) outcome.wrong_word = lane.wrong_word;
    }
    return outcome;
  }

 private:
  static void use(const End& end) { GPUSOAK_CUDA(cudaSetDevice(end.device)); }
  static Queue queue_of(const End& end, size_t lane) { return {end.port.lanes[lane].stream.get(), end.sm_count}; }
  Port::Scores* scores() const { return receiver_.port.scores.get(); }

  static void finish(const End& end) {
    for (const Port::Lane& lane : end.port.lanes) GPUSOAK_CUDA(cudaStreamSynchronize(lane.stream.get()));
  }

  /// What comes next on this lane of `next` waits for what `last`, the current device, has been given on it so far.
  static void hand_over(const End& last, const End& next, size_t lane) {
    const Port::Lane& finishing = last.port.lanes[lane];
    GPUSOAK_CUDA(cudaEventRecord(finishing.done.get(), finishing.stream.get()));
    use(next);
    GPUSOAK_CUDA(cudaStreamWaitEvent(queue_of(next, lane).stream, finishing.done.get()));
  }

  void enqueue_transfer(Way way, std::span<Word> to, const Word* from, size_t lane) const {
    if (way == Way::copy) {
      GPUSOAK_CUDA(cudaMemcpyPeerAsync(to.data(), receiver_.device, from, sender_.device, to.size_bytes(),
                                       queue_of(receiver_, lane).stream));
      return;
    }
    if (way == Way::loads) return enqueue_move(to, from, queue_of(receiver_, lane));
    hand_over(receiver_, sender_, lane);
    if (way == Way::stores) enqueue_move(to, from, queue_of(sender_, lane));
    if (way == Way::atomics) enqueue_atomic_move(to, from, queue_of(sender_, lane));
    hand_over(sender_, receiver_, lane);
  }

  /// Returns how many words it moves.
  size_t enqueue_trial(uint32_t trial) const {
    const size_t lane = trial % kLanes;
    const Way way = ways_[trial / kLanes % ways_.size()];
    const size_t start = trial % kStarts * kAlignment;
    const std::span<Word> to(receiver_.port.buffer.get() + lane * kWindowWords,
                             way == Way::atomics ? kWindowWords / kAtomicDivisor : kWindowWords);
    enqueue_transfer(way, to, sender_.port.buffer.get() + start, lane);

    const Queue queue = queue_of(receiver_, lane);
    if (crossing_.fault) {
      const Frame frame{.progress = &scores()->planting.progress, .trial_offset = trial, .slots = 1};
      enqueue_fault(*crossing_.fault, frame, to, &scores()->planting, queue.stream);
    }
    enqueue_link_comparison(to, crossing_.data(), static_cast<uint32_t>(start), trial, &scores()->lanes[lane], queue);
    return to.size();
  }

  const Crossing& crossing_;
  const End& sender_;
  const End& receiver_;
  std::vector<Way> ways_;
  uint32_t trials_ = 0;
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
  // The first round loads code and wakes the link, so it isn't timed. The pace so far sizes each later stretch.
  crosser.run(crosser.round());
  const auto start = Clock::now();
  double bytes = 0;
  double rounds = 0;
  double next = 1;
  Seconds spent{0};
  do {
    bytes += crosser.run(static_cast<uint32_t>(next) * crosser.round());
    rounds += next;
    spent = Clock::now() - start;
    next = std::ceil(rounds * ((time - spent) / spent));
  } while (spent < time / 2);
  CrossingOutcome outcome = crosser.outcome();
  outcome.bytes_per_second = bytes / spent.count();
  return outcome;
}

}  // namespace gpusoak
