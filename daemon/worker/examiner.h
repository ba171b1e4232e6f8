// What a worker does between the batches of its plan, whichever engine it has: it keeps its pace, reports, and runs the
// trials that the supervisor asks for.
#pragma once

#include "daemon/worker/engine.h"
#include "daemon/worker/pace.h"

namespace gpusoak {

class Examiner {
 public:
  /// `on_mismatch` hears of each confirmed one that is reported.
  Examiner(Parent& parent, const Assignment& assignment, Engine& engine,
           std::function<void(const Result&)> on_mismatch = {})
      : parent_(parent), engine_(engine), pace_(parent, assignment.duty), on_mismatch_(std::move(on_mismatch)) {}

  /// Uses the GPU once the pace allows it.
  void paced(const std::function<void()>& use);
  void report(const Result& result);

 private:
  void obey(const Message& message);
  void answer(const Question& question);

  Parent& parent_;
  Engine& engine_;
  Pace pace_;
  std::function<void(const Result&)> on_mismatch_;
};

}  // namespace gpusoak
