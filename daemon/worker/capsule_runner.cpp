#include "daemon/worker/capsule_runner.h"

#include <fmt/core.h>

namespace gpusoak {
namespace {

constexpr const char* kPhase = "capsules";
/// Patching a library's large module takes the host a while.
constexpr double kLoadSeconds = 60;
constexpr double kUnknownTrialSeconds = 2;
constexpr double kGraphSecondsPerNode = 2e-3;
/// Of a trial with fewer resident blocks, and of one with delays.
constexpr double kSlowdown = 64;
constexpr double kPatchedSlowdown = 10'000;
constexpr double kLongestPatchedSeconds = 60;

}  // namespace

TrialRecord record_of(const SubjectName& capsule, const Launch& launch, uint64_t seed) {
  return {capsule.kernel(), capsule.is_check() ? "default" : capsule.bug(), "default", seed_text(seed), 0, launch};
}

CapsuleRunner::CapsuleRunner(Player& player, const SubjectName& subject, Recording recording, Listener listener)
    : player_(player), subject_(subject), recording_(std::move(recording)), listener_(std::move(listener)) {
  const Capsule& capsule = recording_.capsule;
  const Card& card = player.card();
  if (const auto obstacle = capsule.card.obstacle_on(card.architecture)) throw UnsuitedCapsule(*obstacle);
  if (capsule.device_bytes() > card.workspace_bytes)
    throw UnsuitedCapsule(fmt::format("it needs {} of device memory, and --memory allows {}",
                                      bytes_text(capsule.device_bytes()), bytes_text(card.workspace_bytes)));
}

void CapsuleRunner::require_recorded_sms() const {
  const uint32_t recorded = recording_.capsule.card.sm_count;
  const uint32_t own = player_.card().sm_count;
  if (recorded != own)
    throw UnsuitedCapsule(fmt::format("it was recorded on a GPU with {} SMs, and this one has {}", recorded, own));
}

void CapsuleRunner::load(const Patches& patches) {
  announce();
  stepper_.reset();
  loaded_.reset();
  loaded_ = player_.load(recording_, patches);
  is_patched_ = patches.any();
}

Stepper& CapsuleRunner::step_through() {
  announce();
  stepper_.reset();
  loaded_.reset();
  stepper_ = player_.step_through(recording_);
  return *stepper_;
}

void CapsuleRunner::announce() const { listener_(Running{record_of({}), kPhase, kLoadSeconds}); }

void CapsuleRunner::expect(std::vector<Bytes> contents) {
  loaded_.reset();
  recording_.after = std::move(contents);
  load();
}

TrialRecord CapsuleRunner::record_of(const Conditions& conditions) const {
  if (is_step()) {
    TrialRecord record = gpusoak::record_of(subject_, {.grid = 0, .block = 0, .stress = conditions.stress});
    record.variant = "step";
    return record;
  }
  const RecordedLaunch& launch = recording_.capsule.kernel().launch;
  return gpusoak::record_of(subject_, {.grid = static_cast<uint32_t>(std::min<uint64_t>(launch.blocks(), UINT32_MAX)),
                                       .block = launch.threads(),
                                       .blocks_per_sm = conditions.blocks_per_sm,
                                       .stress = conditions.stress,
                                       .poison_shared = conditions.poison_shared});
}

/// Each batch begins by restoring all memory, which a long trial needs several of its own to make up for.
Budget CapsuleRunner::usual_batch() const {
  const std::chrono::duration<double> time(std::clamp(60 * trial_seconds_, 0.1, 1.5));
  return {std::chrono::duration_cast<std::chrono::microseconds>(time)};
}

double CapsuleRunner::longest_seconds(const Budget& budget) const {
  const double trial =
      is_patched_ ? std::min(kLongestPatchedSeconds, kPatchedSlowdown * trial_seconds_) : kSlowdown * trial_seconds_;
  const double making_graph = kGraphSecondsPerNode * static_cast<double>(recording_.capsule.nodes.size() - 1);
  return 2 * std::chrono::duration<double>(budget.time).count() + std::max(trial, kUnknownTrialSeconds) + making_graph;
}

Playback CapsuleRunner::run(const Conditions& conditions, const Budget& budget, uint64_t salt) {
  listener_(Running{record_of(conditions), kPhase, longest_seconds(budget)});
  Playback playback = loaded_->run(conditions, budget, salt);
  if (!is_patched_)
    trial_seconds_ = std::max(trial_seconds_, playback.device_seconds / static_cast<double>(playback.digests.size()));
  return playback;
}

std::vector<Bytes> CapsuleRunner::sample(const Conditions& conditions) {
  announce();
  return loaded_->sample(conditions);
}

}  // namespace gpusoak
