#include "daemon/worker/link_worker.h"

#include "daemon/worker/link_plan.h"
#include "daemon/worker/pace.h"
#include "daemon/worker/worker.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

/// A batch takes at least two rounds of every pair, which is long when many share a slow PCIe link.
constexpr double kSlowSecondsPerPair = 0.5;

/// The host has the last word: nothing if what the receiver flagged is right.
std::optional<WrongWord> confirmed_word(const Crossing& crossing, const CrossingOutcome& outcome) {
  if (!outcome.wrong_word) return std::nullopt;
  const auto [index, actual] = *outcome.wrong_word;
  const Word expected = crossing.data().word(index);
  if (actual == expected) return std::nullopt;
  return WrongWord{index, hex_word(expected), hex_word(actual), hex_word(expected ^ actual)};
}

class LinkWorker {
 public:
  LinkWorker(Parent& parent, const Assignment& assignment, const LinkOrder& order, Links& links)
      : parent_(parent), assignment_(assignment), order_(order), links_(links), seeds_(assignment.plan_seed) {}

  [[noreturn]] void run() {
    parent_.send(Ready{});
    const std::vector<Pair> working = connect();
    for (uint32_t pass = 0;; ++pass) {
      test_comparisons();
      for (const LinkStep& step : plan_link_pass(order_, working, pass)) take(step);
      parent_.send(LinkPassDone{});
      if (working.empty()) pace_.idle_for(10s);
      pace_.wait();
    }
  }

 private:
  std::vector<Pair> connect() {
    Topology topology;
    std::vector<Pair> working;
    for (const Pair& pair : pairs_of(order_)) {
      Connection& connection = topology.pairs.emplace_back(Connection{pair});
      try {
        connection.access = links_.connect(pair) ? PeerAccess::works : PeerAccess::none;
      } catch (const DeviceError& error) {
        connection = {pair, PeerAccess::broken, error.what()};
      }
      if (connection.access == PeerAccess::works) working.push_back(pair);
    }
    parent_.send(topology);
    return working;
  }

  /// Returns the time that the batch may take.
  double announce(LinkCheck check, const std::vector<Pair>& pairs, Seconds time, uint64_t seed) {
    const double seconds = 2 * time.count() + kSlowSecondsPerPair * static_cast<double>(pairs.size());
    parent_.send(Underway{pairs});
    parent_.send(Running{{.kernel = name_of(check), .seed = seed_text(seed)}, "links", seconds});
    return seconds;
  }

  void test_comparisons() {
    for (uint32_t card = 0; card < order_.uuids.size(); ++card) {
      const uint64_t seed = seeds_.wide();
      announce(order_.checks.front(), {{card, card}}, 0s, seed);
      const Score score = plant_on(links_, card, order_.checks.front(), FaultKind::bitflip, seed);
      if (score.caught < score.planted)
        throw DeviceError("the comparison of a link check missed a planted error", DeviceError::Cause::comparison);
    }
    parent_.send(Idle{});
  }

  std::optional<Fault> fault_for(LinkCheck check, const Pair& pair, double allowed_seconds) const {
    for (const LinkInjection& injection : order_.injections) {
      if (injection.check == check && injection.pair == pair)
        return assignment_.with_hang_time(injection.fault, allowed_seconds);
    }
    return std::nullopt;
  }

  void take(const LinkStep& step) {
    const uint64_t seed = seeds_.wide();
    const double allowed_seconds = announce(step.check, step.pairs, step.time, seed);
    std::vector<Crossing> crossings;
    for (const Pair& pair : step.pairs)
      crossings.push_back({step.check, pair, seed, fault_for(step.check, pair, allowed_seconds), !step.together});
    const auto start = Clock::now();
    const std::vector<CrossingOutcome> outcomes = links_.run(crossings, step.time, step.together && order_.hot);
    const Seconds spent = Clock::now() - start;

    Crossed crossed{step.check, seed_text(seed), spent.count()};
    for (size_t i = 0; i < crossings.size(); ++i) {
      const CrossingOutcome& outcome = outcomes[i];
      const std::optional<WrongWord> word = confirmed_word(crossings[i], outcome);
      if (outcome.failures > 0 && !word)
        throw DeviceError("the comparison of a link check flagged a word that is right",
                          DeviceError::Cause::comparison);
      crossed.pairs.push_back(
          {crossings[i].pair, {outcome.trials, outcome.failures}, outcome.planted, outcome.bytes_per_second, word});
    }
    parent_.send(crossed);
    pace_.count_batch(start);
    pace_.wait();
  }

  Parent& parent_;
  const Assignment& assignment_;
  const LinkOrder& order_;
  Links& links_;
  Dice seeds_;
  Pace pace_{parent_, assignment_.duty};
};

}  // namespace

void carry_out(Parent& parent, const Assignment& assignment, const LinkOrder& order) {
  static const std::unique_ptr<Links> links =
      order.simulated.empty() ? open_cuda_links(order.uuids) : open_simulated_links(order.simulated);
  LinkWorker(parent, assignment, order, *links).run();
}

Score plant_on(Links& links, uint32_t card, LinkCheck check, FaultKind kind, uint64_t seed) {
  const Crossing crossing{check, {card, card}, seed, Fault{.kind = kind}};
  const CrossingOutcome outcome = links.run({&crossing, 1}, 0us, false).front();
  return {outcome.trials, confirmed_word(crossing, outcome) ? outcome.failures : 0, outcome.trials};
}

}  // namespace gpusoak
