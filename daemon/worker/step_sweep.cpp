#include "daemon/worker/step_sweep.h"

#include "capsules/format/node_order.h"
#include "capsules/player/in_turn.h"
#include "daemon/worker/capsule_differences.h"

namespace gpusoak {
namespace {

constexpr std::chrono::seconds kTimeForOrders{60};

class TurnSweeper {
 public:
  explicit TurnSweeper(CapsuleRunner& runner)
      : runner_(runner),
        step_(runner.recording().capsule),
        stepper_(runner.step_through()),
        pieces_(step_),
        order_(step_.nodes) {}

  void poison(CapsuleSweep& sweep) {
    const auto allocates = [](const CapsuleNode& node) { return !node.allocated.empty(); };
    if (step_.unwritten_memory().empty() && std::ranges::none_of(step_.nodes, allocates)) return;
    CapsuleRow& row = sweep.rows.emplace_back(CapsuleRow{Disturbance::unwritten_poison});
    count(first_to_use_unwritten(stepper_, runner_.recording(), [&] { runner_.announce(); }), row);
  }

  void reorder(CapsuleSweep& sweep) {
    std::vector<uint32_t> nodes = nodes_to_hold_back();
    if (nodes.empty()) return;
    CapsuleRow& row = sweep.rows.emplace_back(CapsuleRow{Disturbance::stream_order});
    const auto end = std::chrono::steady_clock::now() + kTimeForOrders;
    for (const uint32_t late : nodes) {
      if (std::chrono::steady_clock::now() > end) {
        ++sweep.untried_orders;
        continue;
      }
      count(wrong_node_with(late, last_node()), row);
      if (row.tally.failures == 0) continue;
      // A step that differs in the program's own order too has another bug.
      if (!wrong_node_with(0, 0)) sweep.missing_wait = narrow(late);
      return;
    }
  }

 private:
  uint32_t last_node() const { return static_cast<uint32_t>(step_.nodes.size() - 1); }

  std::optional<uint32_t> wrong_node_with(uint32_t late, uint32_t until) {
    runner_.announce();
    stepper_.restore(step_.all_memory());
    const Recording& recording = runner_.recording();
    return play_in_turn(stepper_, recording, pieces_, {order_.with_late(late, until), recording.digests}).wrong_node;
  }

  void count(std::optional<uint32_t> wrong_node, CapsuleRow& row) const {
    row.tally += {1, wrong_node ? 1U : 0U};
    row.results = wrong_node ? 2 : 1;
    if (!wrong_node) return;
    row.likeness = Likeness::unlike;
    row.first_node = node_name(step_, *wrong_node);
  }

  /// Those that a later node can overtake, unless it can overtake the one before them on their stream too.
  std::vector<uint32_t> nodes_to_hold_back() const {
    std::vector<uint32_t> nodes;
    std::map<uint32_t, uint32_t> previous_on_stream;
    for (uint32_t node = 0; node <= last_node(); ++node) {
      const auto previous = previous_on_stream.find(order_.stream_of(node));
      bool is_needed = false;
      for (uint32_t later = node + 1; later <= last_node() && !is_needed; ++later) {
        is_needed = !order_.is_before(node, later) &&
                    (previous == previous_on_stream.end() || order_.is_before(previous->second, later));
      }
      if (is_needed) nodes.push_back(node);
      previous_on_stream[order_.stream_of(node)] = node;
    }
    return nodes;
  }

  /// The first node whose overtaking matters, and then the last that it must not overtake.
  MissingWait narrow(uint32_t late) {
    uint32_t harmless = late;
    uint32_t later = last_node();
    while (harmless + 1 < later) {
      const uint32_t middle = harmless + (later - harmless) / 2;
      if (wrong_node_with(late, middle)) {
        later = middle;
      } else {
        harmless = middle;
      }
    }
    uint32_t earlier = later - 1;
    while (earlier > late && (order_.is_before(earlier, later) || !wrong_node_with(earlier, later))) --earlier;
    return {node_name(step_, earlier), node_name(step_, later)};
  }

  CapsuleRunner& runner_;
  const Capsule& step_;
  Stepper& stepper_;
  StepPieces pieces_;
  NodeOrder order_;
};

}  // namespace

void sweep_in_turn(CapsuleRunner& runner, CapsuleSweep& sweep) {
  TurnSweeper sweeper(runner);
  sweeper.poison(sweep);
  sweeper.reorder(sweep);
}

}  // namespace gpusoak
