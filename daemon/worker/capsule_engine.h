// Capsules as checks and reproducers: which one is on the GPU, and what the supervisor is told of its batches.
#pragma once

#include <future>

#include "daemon/worker/capsule_runner.h"

namespace gpusoak {

class CapsuleEngine final : public Engine {
 public:
  CapsuleEngine(Player& player, const Assignment& assignment, std::span<const CapsuleTask> tasks, Listener listener);

  /// Another thread reads its files, so that the GPU needn't wait for them.
  void read_ahead(const SubjectName& subject);
  bool is_reading() const;

  /// Replaces the capsule that was open, unless it is this one. It isn't loaded yet. Throws BadCapsule or
  /// UnsuitedCapsule.
  CapsuleRunner& open(const SubjectName& subject);
  /// The same, and it is loaded. Also throws AddressTaken.
  CapsuleRunner& load(const SubjectName& subject);
  /// Which capsule the latest of those was for.
  const SubjectName& latest() const { return latest_; }
  /// It can't be asked for any more.
  void set_aside(const SubjectName& subject);

  /// One trial of the loaded capsule, with this kind of fault or with none. The supervisor hears of no suspicion.
  Result plant(std::optional<FaultKind> kind);

  Result test(const TrialRecord& trial, const Request& request) override;
  Probe probe(const TrialRecord& trial, const Placement& closed) override;
  OpenGpu& gpu() override { return player_; }

 private:
  Conditions conditions_of(const TrialRecord& trial, const Budget& budget, const Placement& closed);
  void test_comparison();

  Player& player_;
  const Assignment& assignment_;
  Listener listener_;
  Dice salts_;
  std::map<SubjectName, std::string> files_;
  std::map<SubjectName, std::future<Recording>> being_read_;
  SubjectName latest_;
  std::optional<CapsuleRunner> runner_;
};

}  // namespace gpusoak
