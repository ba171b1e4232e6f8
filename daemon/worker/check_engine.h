// gpusoak's own kernels and the library's, with the faults that the assignment plants in them.
#pragma once

#include "daemon/worker/selftest.h"
#include "daemon/worker/sweep.h"
#include "daemon/worker/walk_tester.h"

namespace gpusoak {

class CheckEngine final : public Engine {
 public:
  /// `data` says where goldens and fresh operands come from.
  CheckEngine(const Assignment& assignment, const Soak& data, uint64_t salt, const Listener& listener);

  GoldenPool& goldens() { return goldens_; }
  Tester& tester() { return tester_; }
  WalkTester& walk_tester() { return walk_tester_; }
  Job with_fault(Job job, const Budget& budget, const Placement& closed = {}) const;
  Result test(const TrialRecord& trial, const Request& request) override;
  Probe probe(const TrialRecord& trial, const Placement& closed) override;
  OpenGpu& gpu() override { return *device_; }
  Message sweep(const SweepOrder& order) override { return sweep_kernel(tester_, order, assignment_); }
  Selftest selftest(const SelftestOrder& order) override { return selftest_checks(tester_, order, assignment_); }

 private:
  Prepared& prepare(const TrialRecord& trial, const Request& request, const Placement& closed = {});

  const Assignment& assignment_;
  std::unique_ptr<Device> device_;
  GoldenPool goldens_;
  Tester tester_;
  Dice salts_;
  WalkTester walk_tester_;
  std::optional<Prepared> latest_;                      ///< a trial is mostly asked for many times in a row
  std::tuple<TrialRecord, uint32_t, bool> latest_key_;  ///< with its tile, and whether it has a fault
};

}  // namespace gpusoak
