#include "daemon/worker/capsule_worker.h"

#include <unistd.h>

#include <deque>

#include "capsules/format/capsule_file.h"
#include "capsules/player/drafts.h"
#include "daemon/worker/capsule_engine.h"
#include "daemon/worker/capsule_sweep.h"
#include "daemon/worker/examiner.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr Budget kShortBatch{5ms};
/// Loading a capsule leaves the GPU idle for some tens of milliseconds.
constexpr Seconds kLongestTurn = 3s;
/// A large one takes seconds, and then gets this many times as long.
constexpr int kTurnsPerLoad = 10;
/// Of this many batches, one has fewer blocks on each SM and one has stress. The others run at the job's own speed.
constexpr uint32_t kBatchesPerDisturbance = 12;

class CapsuleWorker {
 public:
  CapsuleWorker(Parent& parent, const Assignment& assignment, Player& player, std::span<const CapsuleTask> tasks,
                Listener listener)
      : parent_(parent),
        assignment_(assignment),
        listener_(std::move(listener)),
        dice_(assignment.plan_seed),
        engine_(player, assignment, tasks, listener_) {}

  void run(const CapsuleSoak& soak) {
    const auto end = Clock::now() + Seconds(soak.seconds);
    const Seconds turn = std::min(kLongestTurn, Seconds(soak.seconds) / soak.tasks.size());
    std::deque<SubjectName> queue;
    for (const CapsuleTask& task : soak.tasks) queue.push_back(task.subject);
    // Workers that each live briefly would otherwise all run the same ones.
    if (soak.seconds > 0) std::rotate(queue.begin(), queue.begin() + dice_.below(queue.size()), queue.end());
    for (size_t turns = 0; !queue.empty() && (turns < soak.tasks.size() || Clock::now() < end); ++turns) {
      const SubjectName subject = queue.front();
      std::rotate(queue.begin(), queue.begin() + 1, queue.end());
      const bool has_run = attempt([&] { take_turn(subject, turn, queue.front(), end); });
      if (!has_run) std::erase(queue, engine_.latest());
      if (is_context_in_doubt_) break;
    }
    parent_.send(CapsulesDone{});
  }

  void run(const CapsuleExperiment& experiment) {
    const auto answer = [&](const auto& order) { return Message(run_experiment(experiment.task.subject, order)); };
    attempt([&] { parent_.send(std::visit(answer, experiment.order)); });
  }

  void run(const CapsuleDraftOrder& order) {
    attempt([&] {
      CapsuleRunner& runner = engine_.open(order.task.subject);
      Stepper& stepper = runner.step_through();
      const Heartbeat heartbeat = [&] { runner.announce(); };
      CapsulesMade made;
      const auto save = [&](Recording& recording) {
        parent_.send(Idle{});
        made.events.push_back(save_capsule(recording, order));
      };
      take_launches(stepper, runner.recording(), order.nodes, heartbeat, save);
      if (order.nodes.empty()) {
        finish_step(stepper, runner.recording(), heartbeat);
        save(runner.recording());
      }
      parent_.send(made);
    });
  }

 private:
  CapsuleSweep run_experiment(const SubjectName& subject, const SweepOrder& order) {
    return sweep_capsule(engine_.open(subject), order, assignment_.plan_seed,
                         aimed_at_any_result(fault_for(subject, assignment_), engine_.gpu().card()));
  }

  Replay run_experiment(const SubjectName& /*subject*/, const ReplayOrder& order) {
    return replay(engine_, order, listener_);
  }

  Selftest run_experiment(const SubjectName& subject, const SelftestOrder& /*order*/) {
    constexpr uint32_t kPlantings = 3;
    engine_.load(subject);
    if (engine_.plant(std::nullopt).mismatch) throw BadCapsule("it differs with no fault planted");
    Selftest selftest;
    score_faults(
        kPlantings, [&](FaultKind kind) { return engine_.plant(kind); }, selftest.scores[subject.kernel()]);
    return selftest;
  }

  static CaptureEvent save_capsule(Recording& recording, const CapsuleDraftOrder& order) {
    const Capsule& capsule = recording.capsule;
    uint64_t bytes = 0;
    for (const Bytes& buffer : recording.before) bytes += buffer.size();
    if (bytes > order.most_bytes)
      return {CaptureEvent::skipped, capsule.title, capsule.shape_text(), over_size_limit(order.most_bytes)};
    return {CaptureEvent::recorded, capsule.title, capsule.shape_text(), write_capsule(order.folder, recording)};
  }

  /// Returns false, and tells the parent why, if a capsule can't be run.
  bool attempt(const std::function<void()>& use) {
    const auto skip = [&](CapsuleSkipped::Kind kind, const std::exception& error) {
      parent_.send(CapsuleSkipped{engine_.latest(), kind, error.what()});
      engine_.set_aside(engine_.latest());
      return false;
    };
    try {
      use();
      return true;
    } catch (const UnsuitedCapsule& error) {
      return skip(CapsuleSkipped::unsuited, error);
    } catch (const AddressTaken& error) {
      return skip(CapsuleSkipped::address_taken, error);
    } catch (const BadCapsule& error) {
      return skip(CapsuleSkipped::unusable, error);
    } catch (const DeviceError& error) {
      if (error.cause() != DeviceError::Cause::other && error.cause() != DeviceError::Cause::unknown) throw;
      is_context_in_doubt_ = true;
      return skip(CapsuleSkipped::unusable, error);
    }
  }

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
  const Assignment& assignment_;
  Listener listener_;
  Dice dice_;
  CapsuleEngine engine_;
  Examiner examiner_{parent_, assignment_, engine_};
  bool is_context_in_doubt_ = false;  ///< after an error that may be a sticky one
};

std::span<const CapsuleTask> tasks_of(const CapsuleSoak& soak) { return soak.tasks; }
std::span<const CapsuleTask> tasks_of(const auto& order) { return {&order.task, 1}; }

}  // namespace

void carry_out(Parent& parent, const Assignment& assignment, const CapsuleOrder& order) {
  const auto* experiment = std::get_if<CapsuleExperiment>(&order);
  const auto* sweep = experiment != nullptr ? std::get_if<SweepOrder>(&experiment->order) : nullptr;
  const auto sanitizer = sweep != nullptr ? std::optional(sweep->sanitizer) : std::nullopt;
  // Static: unwinding would wait for a GPU that may be gone before the error is reported.
  static const std::unique_ptr<Player> player = assignment.simulated
                                                    ? open_simulated_player(assignment.memory, *assignment.simulated)
                                                    : open_cuda_player(assignment.uuid, assignment.memory, sanitizer);
  parent.send(Ready{player->card()});
  const auto tell = [&](const Message& message) {
    // In a soak, the examiner does this.
    if (!std::holds_alternative<CapsuleSoak>(order)) parent.obey_stop();
    parent.send(message);
  };
  static CapsuleWorker worker(parent, assignment, *player,
                              std::visit([](const auto& each) { return tasks_of(each); }, order), tell);
  std::visit([&](const auto& each) { worker.run(each); }, order);
  _exit(0);
}

}  // namespace gpusoak
