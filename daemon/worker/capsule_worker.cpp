#include <deque>

#include "daemon/worker/capsule_engine.h"
#include "daemon/worker/examiner.h"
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

class CapsuleWorker {
 public:
  CapsuleWorker(Parent& parent, const Assignment& assignment, std::span<const CapsuleTask> tasks)
      : parent_(parent),
        dice_(assignment.plan_seed),
        engine_(assignment, tasks, [&](const Message& message) { parent.send(message); }),
        examiner_(parent, assignment, engine_) {}

  void run(const CapsuleSoak& soak) {
    parent_.send(Ready{engine_.gpu().card()});
    const auto end = Clock::now() + Seconds(soak.seconds);
    const Seconds turn = std::min(kLongestTurn, Seconds(soak.seconds) / soak.tasks.size());
    std::deque<SubjectName> queue;
    for (const CapsuleTask& task : soak.tasks) queue.push_back(task.subject);
    // Workers that each live briefly would otherwise all run the same ones.
    if (soak.seconds > 0) std::rotate(queue.begin(), queue.begin() + dice_.below(queue.size()), queue.end());
    for (size_t turns = 0; !queue.empty() && (turns < soak.tasks.size() || Clock::now() < end); ++turns) {
      const SubjectName subject = queue.front();
      std::rotate(queue.begin(), queue.begin() + 1, queue.end());
      engine_.attempt([&] { take_turn(subject, turn, queue.front(), end); });
      std::erase_if(queue, [&](const SubjectName& each) { return !engine_.has(each); });
      if (engine_.is_context_in_doubt()) break;
    }
    parent_.send(CapsulesDone{});
  }

 private:
  void take_turn(const SubjectName& subject, Seconds time, const SubjectName& next,
                 std::chrono::time_point<Clock, Seconds> last_end) {
    const auto start = Clock::now();
    engine_.open(subject).require_recorded_sms();
    engine_.read_ahead(next);
    const uint32_t most = engine_.load(subject).most_blocks_per_sm();
    const auto end =
        start + std::min<Seconds>(last_end - start, std::max<Seconds>(time, kTurnsPerLoad * (Clock::now() - start)));
    run_batch(subject, {.blocks_per_sm = most}, kShortBatch);
    // The GPU would otherwise wait while the next capsule is read.
    while (Clock::now() < end || engine_.is_reading()) {
      const Launch launch{.blocks_per_sm = dice_.below(kBatchesPerDisturbance) == 0 ? 1 + dice_.below(most) : most,
                          .stress = dice_.below(kBatchesPerDisturbance) == 0 ? Stress::scratch : Stress::none};
      run_batch(subject, launch, Clock::now() < end ? engine_.load(subject).usual_batch() : kShortBatch);
    }
  }

  void run_batch(const SubjectName& subject, const Launch& launch, const Budget& budget) {
    const auto start = Clock::now();
    examiner_.paced([&] { examiner_.report(engine_.test(record_of(subject, launch, dice_.wide()), {budget})); });
    examiner_.search(Clock::now() - start, subject.kernel());
  }

  Parent& parent_;
  Dice dice_;
  CapsuleEngine engine_;
  Examiner examiner_;
};

}  // namespace

void carry_out(Parent& parent, const Assignment& assignment, const CapsuleSoak& order) {
  static CapsuleWorker worker(parent, assignment, order.tasks);
  worker.run(order);
}

}  // namespace gpusoak
