#include "daemon/worker/capsule_sweep.h"

#include <set>

#include "capsules/player/pieces.h"
#include "daemon/worker/atomics.h"
#include "daemon/worker/capsule_differences.h"
#include "daemon/worker/step_sweep.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;
using Instructions = std::vector<uint32_t>;

/// Unless the user names a number of trials, a row ends at whichever comes first.
constexpr uint32_t kTrials = 200;
/// Only the first trial that differs in a batch is looked at.
constexpr uint32_t kTrialsAtOnce = 20;
constexpr auto kRowTime = 250ms;
constexpr auto kDelayedRowTime = 1500ms;
constexpr auto kNarrowingTime = 25s;
constexpr auto kWatchingTime = 5s;
constexpr size_t kMostWatchedTrials = 16;
constexpr int kMostSamples = 16;

constexpr Patches kEveryPatch{true, true, true};
constexpr Patches kSinglePatches[] = {{.shared_accesses = true}, {.global_accesses = true}, {.barriers = true}};

Conditions conditions_for(Disturbance disturbance, uint32_t blocks_per_sm) {
  using enum Disturbance;
  return {.blocks_per_sm = blocks_per_sm,
          .stress = disturbance == scratch_stress ? Stress::scratch
                    : disturbance == heat_stress  ? Stress::heat
                                                  : Stress::none,
          .other_sms = disturbance == other_sms,
          .poison_shared = disturbance == shared_poison,
          .poison_unwritten = disturbance == unwritten_poison};
}

class Sweeper {
 public:
  Sweeper(CapsuleRunner& runner, const SweepOrder& order, uint64_t seed, const std::optional<Fault>& fault)
      : runner_(runner), order_(order), fault_(fault), salts_(seed) {}

  CapsuleSweep run() {
    runner_.load();
    try {
      if (runner_.is_step()) {
        sweep_step();
      } else {
        sweep_launch();
      }
    } catch (const DeviceError& error) {
      if (error.cause() != DeviceError::Cause::kernel) throw;
      sweep_.crash = (is_delaying_ ? "with delays patched in, " : "") + std::string(error.what());
    }
    return sweep_;
  }

 private:
  static bool differs(const CapsuleRow& row) { return row.tally.failures > 0; }
  bool is_decided() const { return order_.qualifies && std::ranges::any_of(sweep_.rows, differs); }

  void sweep_launch() {
    if (!order_.qualifies) choose_reference();
    vary_residency();
    disturb();
    if (!is_decided()) delay();
  }

  void sweep_step() {
    using enum Disturbance;
    sweep_.atomics = Atomics::none;
    for (const Disturbance each : {none, scratch_stress, other_sms}) add_row(each, 1);
    if (!is_decided()) sweep_in_turn(runner_, sweep_);
  }

  /// The recording may itself be the wrong result. What most of the calmest runs give is a better guess.
  void choose_reference() {
    const std::vector<uint64_t> digests = runner_.run({}, {kRowTime, kTrials}, salts_.wide()).digests;
    const auto count_of = [&](uint64_t digest) { return static_cast<size_t>(std::ranges::count(digests, digest)); };
    const uint64_t commonest = std::ranges::max(digests, {}, count_of);
    if (commonest == 0 || count_of(commonest) < 2 || 2 * count_of(commonest) <= digests.size()) return;
    for (int attempt = 0; attempt < kMostSamples; ++attempt) {
      std::vector<Bytes> contents = runner_.sample({});
      if (compare_contents(runner_.recording(), contents).digests.front() != commonest) continue;
      runner_.expect(std::move(contents));
      sweep_.replaces_recording = true;
      return;
    }
  }

  void add_row(Disturbance disturbance, uint32_t blocks_per_sm) {
    if (is_decided()) return;
    Conditions conditions = conditions_for(disturbance, blocks_per_sm);
    if (disturbance == Disturbance::delays) conditions.poison_shared = ignores_poison_;
    conditions.fault = fault_;
    const auto time = disturbance == Disturbance::delays || runner_.is_step() ? kDelayedRowTime : kRowTime;
    CapsuleRow row{disturbance, blocks_per_sm};
    std::set<uint64_t> results;
    row.tally = repeat(order_.trials, {time, kTrials}, [&](const Budget& budget) {
      const Playback playback =
          runner_.run(conditions, {budget.time, std::min(budget.trials, kTrialsAtOnce)}, salts_.wide());
      if (const Likeness likeness = likeness_of(runner_.recording(), playback); likeness > row.likeness) {
        row.likeness = likeness;
        row.differences = describe_differences(runner_.recording(), playback);
        const Capsule& capsule = runner_.recording().capsule;
        if (playback.wrong_piece)
          row.first_node = node_name(capsule, StepPieces(capsule).node_of(playback.wrong_piece->index));
      }
      results.insert(playback.digests.begin(), playback.digests.end());
      return Result{.tally = playback.tally(), .device_seconds = playback.device_seconds};
    });
    row.results = static_cast<uint32_t>(results.size());
    sweep_.rows.push_back(row);
  }

  void vary_residency() {
    const uint32_t most = runner_.most_blocks_per_sm();
    const bool can_vary = !runner_.recording().capsule.has_cooperative_launch();
    for (uint32_t blocks = 1; can_vary && blocks < most; blocks *= 2) add_row(Disturbance::none, blocks);
    add_row(Disturbance::none, most);
    const auto first_differing = std::ranges::find_if(sweep_.rows, differs);
    has_calm_residency_ = first_differing != sweep_.rows.begin();
    residency_ = has_calm_residency_ ? std::prev(first_differing)->blocks_per_sm : most;
  }

  void disturb() {
    using enum Disturbance;
    for (const Disturbance each : {scratch_stress, heat_stress, other_sms, shared_poison}) add_row(each, residency_);
    ignores_poison_ = sweep_.rows.back().likeness != Likeness::unlike;
    if (!runner_.recording().capsule.unwritten_memory().empty()) add_row(unwritten_poison, residency_);
  }

  void delay() {
    sweep_.without_delays = runner_.player().missing_for_delays();
    if (!sweep_.without_delays.empty()) return;
    is_delaying_ = true;
    try {
      runner_.load(kEveryPatch);
      add_row(Disturbance::delays, residency_);
      sweep_.atomics = runner_.loaded().execution().has_atomics ? Atomics::unclear : Atomics::none;
      if (!order_.qualifies && sweep_.atomics == Atomics::unclear) look_into_atomics();
      if (!order_.qualifies && !fault_ && has_calm_residency_ && sweep_.is_wrong(sweep_.rows.back())) narrow();
    } catch (const DeviceError& error) {
      if (error.cause() == DeviceError::Cause::kernel) throw;
      sweep_.without_delays = error.what();
    }
  }

  void look_into_atomics() {
    Likeness likeness = Likeness::same;
    for (const CapsuleRow& row : sweep_.rows)
      likeness = sweep_.is_wrong(row) ? likeness : std::max(likeness, row.likeness);
    if (likeness <= Likeness::moved) {
      sweep_.atomics = Atomics::only_order;
      return;
    }
    // In a cluster, an offset into shared memory doesn't say whose it is.
    if (runner_.recording().capsule.kernel().launch.cluster != Sides{}) return;
    const Conditions watching{.blocks_per_sm = residency_, .poison_shared = ignores_poison_, .watches_accesses = true};
    std::vector<Playback> trials;
    const auto end = Clock::now() + kWatchingTime;
    while (trials.size() < 2 || (trials.size() < kMostWatchedTrials && Clock::now() < end))
      trials.push_back(runner_.run(watching, {kRowTime, 1}, salts_.wide()));
    const auto [atomics, racing] = judge_atomics(trials);
    // Some instructions that load can't be patched, and where the last of several atomics wins, the order is the race.
    if (is_race(atomics) || likeness != Likeness::unlike) sweep_.atomics = atomics;
    sweep_.instructions = racing;
  }

  bool fails_with(const std::optional<Instructions>& delayed) {
    const Conditions conditions{.blocks_per_sm = residency_, .poison_shared = ignores_poison_, .delayed = delayed};
    const auto end = Clock::now() + kDelayedRowTime;
    for (uint32_t trials = 0; trials < kTrials && Clock::now() < end; trials += kTrialsAtOnce) {
      const Playback playback = runner_.run(conditions, {kRowTime, kTrialsAtOnce}, salts_.wide());
      if (playback.failures() > 0) return true;
    }
    return false;
  }

  /// First to one kind of instruction, since a patch takes time even where it doesn't delay.
  void narrow() {
    const auto end = Clock::now() + kNarrowingTime;
    for (const Patches& patches : kSinglePatches) {
      runner_.load(patches);
      if (!fails_with(std::nullopt)) continue;
      sweep_.instructions = runner_.loaded().execution().instructions;
      sweep_.is_narrowed = !fails_with(Instructions());
      bool goes_on = sweep_.is_narrowed;
      while (goes_on && sweep_.instructions.size() > 1 && Clock::now() < end) goes_on = halve(sweep_.instructions);
      return;
    }
  }

  /// Returns false if neither half is enough by itself.
  bool halve(Instructions& instructions) {
    const auto middle = instructions.begin() + std::ssize(instructions) / 2;
    for (const Instructions& half :
         {Instructions(instructions.begin(), middle), Instructions(middle, instructions.end())}) {
      if (!fails_with(half)) continue;
      instructions = half;
      return true;
    }
    return false;
  }

  CapsuleRunner& runner_;
  const SweepOrder& order_;
  std::optional<Fault> fault_;
  Dice salts_;
  CapsuleSweep sweep_;
  uint32_t residency_ = 1;
  bool has_calm_residency_ = false;
  /// Then delays run on poison too, so that a read which comes too early spoils the result plainly.
  bool ignores_poison_ = false;
  bool is_delaying_ = false;
};

}  // namespace

CapsuleSweep sweep_capsule(CapsuleRunner& runner, const SweepOrder& order, uint64_t seed,
                           const std::optional<Fault>& fault) {
  return Sweeper(runner, order, seed, fault).run();
}

}  // namespace gpusoak
