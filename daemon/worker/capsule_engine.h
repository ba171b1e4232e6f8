// Capsules as checks and reproducers: which one is on the GPU, and what the supervisor is told of its batches.
#pragma once

#include <future>

#include "daemon/worker/capsule_runner.h"

namespace gpusoak {

class CapsuleEngine final : public Engine {
 public:
  /// `sanitizer` is as for open_cuda_player.
  CapsuleEngine(const Assignment& assignment, std::span<const CapsuleTask> tasks, Listener listener,
                const std::optional<std::string>& sanitizer = {});

  bool has(const SubjectName& subject) const { return files_.contains(subject); }
  /// After an error that may be a sticky one.
  bool is_context_in_doubt() const { return is_context_in_doubt_; }

  /// Another thread reads its files, so that the GPU needn't wait for them.
  void read_ahead(const SubjectName& subject);
  bool is_reading() const;

  /// Replaces the capsule that was open, unless it is this one. It isn't loaded yet. Throws BadCapsule or
  /// UnsuitedCapsule.
  CapsuleRunner& open(const SubjectName& subject);
  /// The same, and it is loaded. Also throws AddressTaken.
  CapsuleRunner& load(const SubjectName& subject);

  Result test(const TrialRecord& trial, const Request& request) override;
  Probe probe(const TrialRecord& trial, const Placement& closed) override;
  OpenGpu& gpu() override { return *player_; }
  bool has_at_hand(const SubjectName& subject) const override { return runner_ && subject == latest_; }
  void attempt(const std::function<void()>& use) override;
  Message sweep(const SweepOrder& order) override;
  std::vector<TrialRecord> typical_trials(const SubjectName& check) override;

 private:
  Conditions conditions_of(const TrialRecord& trial, const Budget& budget, const Placement& closed);
  void test_comparison(CapsuleRunner& runner);
  void set_aside(CapsuleSkipped::Kind kind, const std::exception& error);

  std::unique_ptr<Player> player_;
  const Assignment& assignment_;
  Listener listener_;
  Dice salts_;
  std::map<SubjectName, std::string> files_;
  std::map<SubjectName, std::future<Recording>> being_read_;
  SubjectName latest_;
  std::optional<CapsuleRunner> runner_;
  bool is_context_in_doubt_ = false;
};

}  // namespace gpusoak
