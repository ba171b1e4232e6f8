// The capsules' turns: round after round, each at the job's own speed and now and then disturbed.
#include <algorithm>

#include "daemon/worker/capsule_engine.h"
#include "daemon/worker/soak.h"
#include "daemon/worker/worker.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

constexpr Budget kShortBatch{5ms};
/// Loading a capsule leaves the GPU idle for some tens of milliseconds.
constexpr Seconds kLongestTurn = 3s;
/// A large one takes seconds, and then gets this many times as long.
constexpr int kTurnsPerLoad = 10;
/// Of this many batches, one has fewer blocks on each SM and one has stress. The others run at the job's own speed.
constexpr uint32_t kBatchesPerDisturbance = 12;

class CapsulePlan final : public SoakPlan {
 public:
  CapsulePlan(CapsuleEngine& engine, Examiner& examiner, const CapsuleSoak& order, uint64_t seed)
      : engine_(engine), examiner_(examiner), time_(order.seconds), capsules_(order.tasks.size()), dice_(seed) {
    for (const CapsuleTask& task : order.tasks) queue_.push_back(task.subject);
    // Workers that each live briefly would otherwise all run the same ones.
    if (order.seconds > 0) std::rotate(queue_.begin(), queue_.begin() + dice_.below(queue_.size()), queue_.end());
  }

  Timing begin() override {
    const auto start = Clock::now();
    ++turns_;
    std::rotate(queue_.begin(), queue_.begin() + 1, queue_.end());
    engine_.open(current()).require_recorded_sms();
    engine_.read_ahead(queue_.front());
    most_blocks_ = engine_.load(current()).most_blocks_per_sm();
    const Seconds loading = Clock::now() - start;
    return {
        std::min(time_left(), std::max(std::min(kLongestTurn, time_ / capsules_), kTurnsPerLoad * loading) - loading)};
  }

  void run_batch(Seconds elapsed) override {
    if (elapsed == 0s) return run_short_batch();
    run({.blocks_per_sm = dice_.below(kBatchesPerDisturbance) == 0 ? 1 + dice_.below(most_blocks_) : most_blocks_,
         .stress = dice_.below(kBatchesPerDisturbance) == 0 ? Stress::scratch : Stress::none},
        engine_.load(current()).usual_batch());
  }

  bool is_next_ready() override { return !engine_.is_reading(); }
  void run_short_batch() override { run({.blocks_per_sm = most_blocks_}, kShortBatch); }

  bool is_over() override {
    std::erase_if(queue_, [&](const SubjectName& each) { return !engine_.has(each); });
    return queue_.empty() || engine_.is_context_in_doubt() || (turns_ >= capsules_ && time_left() <= 0s);
  }

 private:
  const SubjectName& current() const { return queue_.back(); }
  Seconds time_left() const { return time_ - (Clock::now() - start_); }

  void run(const Launch& launch, const Budget& budget) {
    examiner_.report(engine_.test(record_of(current(), launch, dice_.wide()), {budget}));
  }

  CapsuleEngine& engine_;
  Examiner& examiner_;
  Seconds time_;
  size_t capsules_;
  Dice dice_;
  std::vector<SubjectName> queue_;
  Clock::time_point start_ = Clock::now();
  size_t turns_ = 0;
  uint32_t most_blocks_ = 1;
};

}  // namespace

void carry_out(Parent& parent, const Assignment& assignment, const CapsuleSoak& order) {
  static CapsuleEngine engine(assignment, order.tasks, [&](const Message& message) { parent.send(message); });
  Examiner examiner(parent, assignment, engine);
  parent.send(Ready{engine.gpu().card()});
  CapsulePlan plan(engine, examiner, order, assignment.plan_seed);
  soak(plan, engine, examiner);
  parent.send(CapsulesDone{});
}

}  // namespace gpusoak
