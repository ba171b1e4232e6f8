// Runs one capsule's batches, each under a deadline.
#pragma once

#include "capsules/player/player.h"
#include "daemon/worker/engine.h"

namespace gpusoak {

/// The capsule isn't for this card, or needs more memory than is allowed.
class UnsuitedCapsule : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

TrialRecord record_of(const SubjectName& capsule, const Launch& launch, uint64_t seed = 0);

class CapsuleRunner {
 public:
  /// Throws UnsuitedCapsule.
  CapsuleRunner(Player& player, const SubjectName& subject, Recording recording, Listener listener);

  const Recording& recording() const { return recording_; }
  Recording& recording() { return recording_; }
  bool is_step() const { return recording_.capsule.kind != Capsule::launch; }
  const Player& player() const { return player_; }
  /// Libraries choose kernels and grids by the number of SMs, and some wait for blocks that only then are resident.
  /// Throws UnsuitedCapsule.
  void require_recorded_sms() const;
  /// Before anything below. It replaces what was loaded. Throws AddressTaken or DeviceError.
  void load(const Patches& patches = {});
  /// In place of that, of a step. It lasts until the next load.
  Stepper& step_through();
  /// Starts a deadline for a use of that.
  void announce() const;
  bool is_loaded() const { return loaded_ != nullptr; }
  /// From now on trials are compared with these contents. The capsule is loaded again, without patches.
  void expect(std::vector<Bytes> contents);

  uint32_t most_blocks_per_sm() const { return loaded_->most_blocks_per_sm(); }
  /// For what needs no deadline, or has one.
  LoadedCapsule& loaded() const { return *loaded_; }
  TrialRecord record_of(const Conditions& conditions) const;
  Budget usual_batch() const;
  /// The time that this batch may take.
  double longest_seconds(const Budget& budget) const;
  Playback run(const Conditions& conditions, const Budget& budget, uint64_t salt);
  std::vector<Bytes> sample(const Conditions& conditions);

 private:
  Player& player_;
  SubjectName subject_;
  Recording recording_;
  Listener listener_;
  std::unique_ptr<LoadedCapsule> loaded_;
  std::unique_ptr<Stepper> stepper_;
  bool is_patched_ = false;
  double trial_seconds_ = recording_.capsule.seconds();  ///< the longest without patches
};

}  // namespace gpusoak
