#include "daemon/worker/capsule_worker.h"

#include <fmt/core.h>
#include <unistd.h>

#include <deque>
#include <future>

#include "capsules/format/capsule_file.h"
#include "daemon/worker/capsule_differences.h"
#include "daemon/worker/capsule_sweep.h"
#include "daemon/worker/pace.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr Budget kShortBatch{5ms};
constexpr Budget kBatch{100ms};
/// Loading a capsule leaves the GPU idle for some tens of milliseconds.
constexpr Seconds kLongestTurn = 3s;
constexpr Seconds kReplayTime = 10s;

/// Qualifying has shown that none of this changes the result.
Conditions conditions_for(const Launch& launch) {
  return {.blocks_per_sm = launch.blocks_per_sm,
          .stress = launch.stress,
          .other_sms = true,
          .poison_shared = true,
          .poison_unwritten = true};
}

std::vector<Buffer> buffers_of(std::span<const CapsuleTask> tasks) {
  std::vector<Buffer> buffers;
  for (const CapsuleTask& task : tasks) {
    try {
      std::ranges::move(read_capsule(task.file).buffers, std::back_inserter(buffers));
    } catch (const BadCapsule&) {
      continue;  // its turn reports it
    }
  }
  return buffers;
}

class CapsuleWorker {
 public:
  CapsuleWorker(Parent& parent, const Assignment& assignment, Player& player)
      : parent_(parent), assignment_(assignment), player_(player), dice_(assignment.plan_seed) {}

  void run(const CapsuleSoak& soak) {
    const auto end = Clock::now() + Seconds(soak.seconds);
    const Seconds turn = std::min(kLongestTurn, Seconds(soak.seconds) / soak.tasks.size());
    std::deque<CapsuleTask> queue(soak.tasks.begin(), soak.tasks.end());
    // Workers that each live briefly would otherwise all run the same ones.
    if (soak.seconds > 0) std::rotate(queue.begin(), queue.begin() + dice_.below(queue.size()), queue.end());
    std::future<Recording> next = read_ahead(queue.front());
    player_.reserve(buffers_of(soak.tasks));
    for (size_t turns = 0; !queue.empty() && (turns < soak.tasks.size() || Clock::now() < end); ++turns) {
      const CapsuleTask task = queue.front();
      queue.pop_front();
      auto current = std::exchange(next, read_ahead(queue.empty() ? task : queue.front()));
      const bool has_run = attempt(task, current, [&](CapsuleRunner& runner) { take_turn(runner, task, turn, next); });
      if (has_run) queue.push_back(task);
      if (is_context_in_doubt_) break;
    }
    parent_.send(CapsulesDone{});
    _exit(0);
  }

  void run(const CapsuleSweepOrder& order) {
    auto recording = read_ahead(order.task);
    attempt(order.task, recording, [&](CapsuleRunner& runner) {
      parent_.send(sweep_capsule(runner, order, assignment_.plan_seed, fault_for(order.task)));
      _exit(0);
    });
  }

  void run(const CapsuleReplayOrder& order) {
    auto recording = read_ahead(order.task);
    attempt(order.task, recording, [&](CapsuleRunner& runner) {
      runner.load();
      Replay replay;
      const auto end = Clock::now() + kReplayTime;
      while (order.trials ? replay.tally.trials < *order.trials : Clock::now() < end) {
        const auto left = static_cast<uint32_t>(order.trials.value_or(UINT32_MAX) - replay.tally.trials);
        const Result result = run_batch(runner, order.task, order.launch, {kBatch.time, left});
        replay.trial = result.trial;
        replay.tally += result.tally;
        if (!replay.mismatch) replay.mismatch = result.mismatch;
      }
      parent_.send(replay);
    });
  }

 private:
  static std::future<Recording> read_ahead(const CapsuleTask& task) {
    return std::async(std::launch::async, read_recording, task.file);
  }

  /// Returns false, and tells the parent why, if the capsule can't be run.
  bool attempt(const CapsuleTask& task, std::future<Recording>& recording,
               const std::function<void(CapsuleRunner&)>& use) {
    try {
      CapsuleRunner runner(player_, task.subject, checked(task, recording.get()),
                           [&](const Message& running) { parent_.send(running); });
      use(runner);
      return true;
    } catch (const UnsuitedCapsule& error) {
      parent_.send(CapsuleSkipped{task.subject, CapsuleSkipped::unsuited, error.what()});
    } catch (const AddressTaken& error) {
      parent_.send(CapsuleSkipped{task.subject, CapsuleSkipped::address_taken, error.what()});
    } catch (const BadCapsule& error) {
      parent_.send(CapsuleSkipped{task.subject, CapsuleSkipped::unusable, error.what()});
    } catch (const DeviceError& error) {
      if (error.cause() != DeviceError::Cause::other && error.cause() != DeviceError::Cause::unknown) throw;
      parent_.send(CapsuleSkipped{task.subject, CapsuleSkipped::unusable, error.what()});
      is_context_in_doubt_ = true;
    }
    return false;
  }

  /// What has qualified is one content, and not whatever its file holds by now.
  static Recording checked(const CapsuleTask& task, Recording recording) {
    if (SubjectName::of_capsule(recording.capsule.name(), task.subject.is_check()) != task.subject)
      throw BadCapsule(task.file + " has been replaced by another capsule");
    return recording;
  }

  std::optional<Fault> fault_for(const CapsuleTask& task) const {
    for (const Injection& injection : assignment_.injections) {
      if (task.subject.is_check() && (injection.kernel.empty() || injection.kernel == task.subject.kernel()))
        return injection.fault;
    }
    return std::nullopt;
  }

  void take_turn(CapsuleRunner& runner, const CapsuleTask& task, Seconds time, const std::future<Recording>& next) {
    // Libraries choose kernels and grids by the number of SMs, and some wait for blocks that only then are resident.
    const uint32_t recorded_sms = runner.recording().capsule.card.sm_count;
    if (recorded_sms != player_.card().sm_count)
      throw UnsuitedCapsule(fmt::format("it was recorded on a GPU with {} SMs, and this one has {}", recorded_sms,
                                        player_.card().sm_count));
    const auto end = Clock::now() + time;
    runner.load();
    const uint32_t most = runner.most_blocks_per_sm();
    if (task.subject.is_check()) test_comparison(runner);
    parent_.send(run_batch(runner, task, {.blocks_per_sm = most}, kShortBatch));
    // The GPU would otherwise wait while the next capsule is read.
    while (Clock::now() < end || next.wait_for(0s) != std::future_status::ready) {
      const Launch launch{.blocks_per_sm = dice_.below(2) == 0 ? most : 1 + dice_.below(most),
                          .stress = dice_.below(4) == 0 ? Stress::scratch : Stress::none};
      parent_.send(run_batch(runner, task, launch, Clock::now() < end ? kBatch : kShortBatch));
    }
  }

  void test_comparison(CapsuleRunner& runner) {
    Conditions conditions = conditions_for({.blocks_per_sm = runner.most_blocks_per_sm()});
    conditions.fault = Fault{.kind = FaultKind::bitflip};
    const Playback playback = runner.run(conditions, {kShortBatch.time, 1}, dice_.wide());
    if (playback.planted == 0) throw BadCapsule("it changes no whole word, so its comparison can't be tested");
    if (playback.failures() < playback.planted)
      throw DeviceError("the comparison missed an error planted in a capsule", DeviceError::Cause::comparison);
    parent_.send(Idle{});
  }

  Result run_batch(CapsuleRunner& runner, const CapsuleTask& task, const Launch& launch, const Budget& budget) {
    pace_.wait([](const Message& /*question*/) {});
    Conditions conditions = conditions_for(launch);
    conditions.fault = fault_for(task);
    if (conditions.fault) {
      const double seconds = assignment_.hang_seconds + runner.longest_seconds(budget) + kHangMarginSeconds;
      conditions.fault->hang_ms = static_cast<uint32_t>(1000 * seconds);
    }
    const uint64_t salt = dice_.wide();
    const auto start = Clock::now();
    const Playback playback = runner.run(conditions, budget, salt);
    pace_.count_batch(start);

    Result result{.trial = runner.record_of(conditions, salt),
                  .tally = {playback.digests.size(), playback.failures()},
                  .planted = playback.planted,
                  .device_seconds = playback.device_seconds,
                  .covers = true};
    if (result.tally.failures == 0 || task.subject.is_reproducer()) return result;
    result.mismatch = confirm_mismatch(runner.recording(), playback);
    if (!result.mismatch)
      throw DeviceError("the comparison of a capsule flagged a word that is right", DeviceError::Cause::comparison);
    return result;
  }

  Parent& parent_;
  const Assignment& assignment_;
  Player& player_;
  Dice dice_;
  Pace pace_{parent_, assignment_.duty};
  bool is_context_in_doubt_ = false;  ///< after an error that may be a sticky one
};

}  // namespace

void carry_out(Parent& parent, const Assignment& assignment, const CapsuleOrder& order) {
  const auto* sweep = std::get_if<CapsuleSweepOrder>(&order);
  const auto sanitizer = sweep != nullptr ? std::optional(sweep->sanitizer) : std::nullopt;
  // Static: unwinding would wait for a GPU that may be gone before the error is reported.
  static const std::unique_ptr<Player> player = assignment.simulated
                                                    ? open_simulated_player(assignment.memory, *assignment.simulated)
                                                    : open_cuda_player(assignment.uuid, assignment.memory, sanitizer);
  parent.send(Ready{player->card()});
  CapsuleWorker worker(parent, assignment, *player);
  std::visit([&](const auto& each) { worker.run(each); }, order);
  _exit(0);
}

}  // namespace gpusoak
