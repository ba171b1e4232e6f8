// The worker's side of sweep, replay and selftest. Each throws a Refusal if this card can't do what is asked.
#pragma once

#include "daemon/worker/check_engine.h"

namespace gpusoak {

Sweep run_experiment(Tester& tester, const SweepOrder& order, const Assignment& assignment);
inline Replay run_experiment(Tester& tester, const ReplayOrder& order, const Assignment& assignment) {
  static CheckEngine engine(tester, assignment, assignment.plan_seed);
  return replay(engine, order, tester.listener());
}
/// Plants each kind of data fault in each check, and sees whether the whole path to a confirmed mismatch catches it.
Selftest run_experiment(Tester& tester, const SelftestOrder& order, const Assignment& assignment);

}  // namespace gpusoak
