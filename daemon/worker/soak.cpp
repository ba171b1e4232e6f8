#include "daemon/worker/soak.h"

#include <thread>

namespace gpusoak {

void soak(SoakPlan& plan, Engine& engine, Examiner& examiner) {
  const auto take_turn = [&] {
    const auto [duration, rest] = plan.begin();
    const auto start = Clock::now();
    Seconds elapsed{0};
    do {
      examiner.run([&] { plan.run_batch(elapsed); });
      std::this_thread::sleep_for(rest);
      elapsed = Clock::now() - start;
    } while (elapsed < duration);
    plan.end(elapsed);
    while (!plan.is_next_ready()) examiner.run([&] { plan.run_short_batch(); });
  };
  while (!plan.is_over()) engine.attempt(take_turn);
}

}  // namespace gpusoak
