// gpusoak's own kernels and the library's, with the faults that the assignment plants in them.
#pragma once

#include "daemon/worker/tester.h"
#include "daemon/worker/walk_tester.h"

namespace gpusoak {

class CheckEngine final : public Engine {
 public:
  /// `data` says where goldens and fresh operands come from.
  CheckEngine(const Assignment& assignment, const Soak& data, uint64_t salt, const Listener& listener);

  GoldenPool& goldens() { return goldens_; }
  Tester& tester() { return tester_; }
  /// It is opened on its first use.
  WalkTester& walk_tester();
  Job with_fault(Job job, const Budget& budget, const Placement& closed = {}) const;
  /// The job's trial, with the current golden's seed or with a new one.
  TrialRecord with_data(Job job);
  Result test(const TrialRecord& trial, const Request& request) override;
  Probe probe(const TrialRecord& trial, const Placement& closed) override;
  OpenGpu& gpu() override { return *device_; }
  Message sweep(const SweepOrder& order) override;
  std::vector<TrialRecord> typical_trials(const SubjectName& check) override;

 private:
  Prepared& prepare(const TrialRecord& trial, const Request& request, const Placement& closed = {});

  const Assignment& assignment_;
  std::unique_ptr<Device> device_;
  GoldenPool goldens_;
  Tester tester_;
  uint64_t salt_;
  Dice salts_{salt_};
  std::optional<WalkTester> walk_tester_;
  std::optional<Prepared> latest_;  ///< a trial is mostly asked for many times in a row
  /// With its tile, whether it has a fault, and the request's.
  std::tuple<TrialRecord, uint32_t, bool, std::optional<Fault>> latest_key_;
};

}  // namespace gpusoak
