#include "daemon/worker/capsule_sweep.h"

#include <set>

#include "daemon/worker/capsule_differences.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;
using Instructions = std::vector<uint32_t>;

/// Unless the user names a number of trials, a row ends at whichever comes first.
constexpr uint32_t kTrials = 200;
constexpr auto kRowTime = 250ms;
constexpr auto kDelayedRowTime = 1500ms;
constexpr auto kNarrowingTime = 25s;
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
  Sweeper(CapsuleRunner& runner, const CapsuleSweepOrder& order, uint64_t seed, const std::optional<Fault>& fault)
      : runner_(runner), order_(order), fault_(fault), salts_(seed) {}

  CapsuleSweep run() {
    runner_.load();
    try {
      if (!order_.qualifies) choose_reference();
      vary_residency();
      disturb();
      if (!is_decided()) delay();
    } catch (const DeviceError& error) {
      if (error.cause() != DeviceError::Cause::kernel) throw;
      sweep_.crash = (is_delaying_ ? "with delays patched in, " : "") + std::string(error.what());
    }
    return sweep_;
  }

 private:
  static bool differs(const CapsuleRow& row) { return row.tally.failures > 0; }
  bool is_decided() const { return order_.qualifies && std::ranges::any_of(sweep_.rows, differs); }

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
    const Seconds time = disturbance == Disturbance::delays ? kDelayedRowTime : kRowTime;
    const uint32_t trials = order_.trials.value_or(kTrials);
    CapsuleRow row{disturbance, blocks_per_sm};
    std::set<uint64_t> results;
    for (double spent = 0; row.tally.trials < trials && (order_.trials || spent < 0.8 * time.count());) {
      const auto left = static_cast<uint32_t>(std::min<uint64_t>(trials - row.tally.trials, kMostTrialsPerBatch));
      const Playback playback = runner_.run(conditions, {kRowTime, left}, salts_.wide());
      if (playback.failures() > 0 && (!differs(row) || row.only_rounding)) {
        row.differences = describe_differences(runner_.recording(), playback);
        row.only_rounding = differs_only_by_rounding(runner_.recording(), playback);
      }
      row.tally += playback.tally();
      results.insert(playback.digests.begin(), playback.digests.end());
      spent += playback.device_seconds;
    }
    row.results = static_cast<uint32_t>(results.size());
    sweep_.rows.push_back(row);
  }

  void vary_residency() {
    const uint32_t most = runner_.most_blocks_per_sm();
    const bool can_vary = !runner_.recording().capsule.launch.cooperative;
    for (uint32_t blocks = 1; can_vary && blocks < most; blocks *= 2) add_row(Disturbance::none, blocks);
    add_row(Disturbance::none, most);
    const auto first_differing = std::ranges::find_if(sweep_.rows, differs);
    has_calm_residency_ = first_differing != sweep_.rows.begin();
    residency_ = has_calm_residency_ ? std::prev(first_differing)->blocks_per_sm : most;
  }

  void disturb() {
    using enum Disturbance;
    for (const Disturbance each : {scratch_stress, heat_stress, other_sms, shared_poison}) add_row(each, residency_);
    ignores_poison_ = !differs(sweep_.rows.back()) || sweep_.rows.back().only_rounding;
    const auto has_unwritten = [](const Buffer& buffer) { return !buffer.unwritten.empty(); };
    if (std::ranges::any_of(runner_.recording().capsule.buffers, has_unwritten)) add_row(unwritten_poison, residency_);
  }

  void delay() {
    sweep_.without_delays = runner_.player().missing_for_delays();
    if (!sweep_.without_delays.empty()) return;
    is_delaying_ = true;
    try {
      runner_.load(kEveryPatch);
      add_row(Disturbance::delays, residency_);
      sweep_.has_atomics = runner_.loaded().execution().has_atomics;
      if (!order_.qualifies && !fault_ && has_calm_residency_ && sweep_.is_wrong(sweep_.rows.back())) narrow();
    } catch (const DeviceError& error) {
      if (error.cause() == DeviceError::Cause::kernel) throw;
      sweep_.without_delays = error.what();
    }
  }

  bool fails_with(const std::optional<Instructions>& delayed) {
    constexpr uint32_t kTrialsAtOnce = 10;
    const Conditions conditions{.blocks_per_sm = residency_, .poison_shared = ignores_poison_, .delayed = delayed};
    const auto end = Clock::now() + kDelayedRowTime;
    for (uint32_t trials = 0; trials < kTrials && Clock::now() < end; trials += kTrialsAtOnce) {
      const Playback playback = runner_.run(conditions, {kRowTime, kTrialsAtOnce}, salts_.wide());
      const CapsuleRow row{.tally = playback.tally(),
                           .only_rounding = differs_only_by_rounding(runner_.recording(), playback)};
      if (sweep_.is_wrong(row)) return true;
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
  const CapsuleSweepOrder& order_;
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

CapsuleSweep sweep_capsule(CapsuleRunner& runner, const CapsuleSweepOrder& order, uint64_t seed,
                           const std::optional<Fault>& fault) {
  return Sweeper(runner, order, seed, fault).run();
}

}  // namespace gpusoak
