// gpusoak's own kernels and the library's, with the faults that the assignment plants in them.
#pragma once

#include "daemon/worker/tester.h"
#include "daemon/worker/walk_tester.h"

namespace gpusoak {

class CheckEngine final : public Engine {
 public:
  CheckEngine(Tester& tester, const Assignment& assignment, uint64_t salt);

  WalkTester& walk_tester() { return walk_tester_; }
  Job with_fault(Job job, const Budget& budget, const Placement& closed = {}) const;
  Result test(const TrialRecord& trial, const Request& request) override;
  Probe probe(const TrialRecord& trial, const Placement& closed) override;
  OpenGpu& gpu() override { return tester_.device(); }

 private:
  Prepared& prepare(const TrialRecord& trial, const Request& request, const Placement& closed = {});

  Tester& tester_;
  const Assignment& assignment_;
  Dice salts_;
  WalkTester walk_tester_;
  std::optional<Prepared> latest_;                      ///< a trial is mostly asked for many times in a row
  std::tuple<TrialRecord, uint32_t, bool> latest_key_;  ///< with its tile, and whether it has a fault
};

}  // namespace gpusoak
