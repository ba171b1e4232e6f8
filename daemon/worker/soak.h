// The loop of a soak, for checks and capsules alike. While one turn runs, a second thread prepares the next. Until that
// is ready, short batches of the current one fill in, so the GPU never waits for a golden or a file.
#pragma once

#include "daemon/worker/examiner.h"

namespace gpusoak {

/// What a soak runs. A turn has one subject, and at least one batch.
class SoakPlan : public Interface {
 public:
  struct Timing {
    Seconds duration{0};
    Seconds rest{0};  ///< after each batch
  };

  /// Starts the next turn, and the preparation of the one after it.
  virtual Timing begin() = 0;
  /// `elapsed` is how long the turn has lasted, and 0 for its first batch.
  virtual void run_batch(Seconds elapsed) = 0;
  virtual void end(Seconds /*elapsed*/) {}
  virtual bool is_next_ready() = 0;
  virtual void run_short_batch() = 0;
  virtual bool is_over() { return false; }
};

void soak(SoakPlan& plan, Engine& engine, Examiner& examiner);

}  // namespace gpusoak
