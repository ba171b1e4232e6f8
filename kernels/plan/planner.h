// The endless sequence of batches for one GPU. Its launches are a function of the seed, the card and the selected
// kernels. A burn-in puts heat and the memory check between them, by the clock. The walk over instructions runs beside
// those two where it can, and otherwise between the steps.
#pragma once

#include <deque>
#include <numeric>

#include "kernels/device/device.h"
#include "kernels/plan/plan_position.h"

namespace gpusoak {

enum class Phase : uint32_t {
  cover,
  edges,
  sweep,
  fresh,
  sustained,
  load_steps,
  after_heat,
  beside_heat,
  heat,
  memory,
  speed,
  walk
};
constexpr const char* kPhaseNames[] = {"cover",      "edges",       "sweep", "fresh",  "sustained", "load_steps",
                                       "after_heat", "beside_heat", "heat",  "memory", "speed",     "walk"};

/// The time that each phase has really taken. Steps overrun, most of all on slow cards.
class TimeSpent {
 public:
  void add(Phase phase, Seconds time) { by_phase_[static_cast<size_t>(phase)] += time; }
  Seconds in(Phase phase) const { return by_phase_[static_cast<size_t>(phase)]; }
  Seconds total() const { return std::accumulate(by_phase_.begin(), by_phase_.end(), Seconds(0)); }

 private:
  std::array<Seconds, std::size(kPhaseNames)> by_phase_ = {};
};

/// One form of one kernel.
struct Subject {
  const Kernel* kernel = nullptr;
  const Form* form = nullptr;
};

struct Step {
  Job job = {};
  Phase phase = Phase::sweep;
  Budget budget = {};                       ///< of each batch
  Seconds duration{0};                      ///< batches are repeated for this long
  std::chrono::milliseconds rest{0};        ///< idle time after each batch
  std::optional<Seconds> rated_after = {};  ///< from then on, its throughput is comparable with other GPUs'
  PlanPosition position = {};               ///< of the plan, once this step has begun

  /// Whether extra time for a failing check may follow it. That would break the stretch at the power limit, or delay
  /// the first pass.
  bool allows_reruns() const { return phase != Phase::sustained && phase != Phase::cover; }
};

class Planner {
 public:
  /// A burn-in gives its length, and gets the phases that heat the card.
  Planner(const Device& device, std::vector<Subject> subjects, uint64_t seed, std::optional<Seconds> burn_in,
          const Resumption& resumption = {});

  /// `spent` may lack the last step, which is still running.
  Step next(const TimeSpent& spent);
  /// Whether the walk should now have the card to itself for a turn. Another thread may be in next() meanwhile.
  bool owes_walk(const Step& finished, const TimeSpent& spent) const;

 private:
  bool may_wait(const Step& step) const;
  Step take_queued();
  std::optional<Step> overdue(const TimeSpent& spent);
  Step next_in_stretch();
  Step next_heat();
  Job next_hot_job();
  void share_heat_with_walk();
  void resume(const Resumption& resumption);
  void add_opening();
  void number_steps();
  void add_cycle();
  void add_cover();
  void add_edges(uint32_t from, uint32_t to);
  void add_sweep();
  void add_fresh();
  void add_rated(const Job& job);
  void add_load_steps();
  void add_checks_near_heat();

  const Device& device_;
  std::vector<Subject> subjects_;
  std::vector<Subject> checks_;
  std::vector<Job> heavy_;
  std::vector<Job> hot_;  ///< empty unless this is a burn-in
  std::vector<Job> hot_beside_walk_;
  std::vector<Job> hot_alone_;  ///< the other turns, where some hot jobs leave room for the walk
  std::optional<Job> memory_;   ///< only in a burn-in
  bool walks_ = false;          ///< some check has rows
  Dice dice_;
  std::optional<Seconds> burn_in_;
  uint32_t cycle_ = 0;
  uint32_t hot_turn_ = 0;
  uint32_t heat_turns_ = 0;  ///< outside the stretch
  std::deque<Step> queue_;
  size_t opening_ = 0;  ///< how many of the queued steps come before the stretch at the power limit
  Seconds stretch_{0};
};

}  // namespace gpusoak
