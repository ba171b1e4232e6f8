// What a worker does between the batches of its turns, whichever engine it has: it keeps its pace, reports, runs the
// trials that the supervisor asks for, and searches for the SM of a failure that names none.
#pragma once

#include <list>

#include "daemon/worker/engine.h"
#include "daemon/worker/pace.h"

namespace gpusoak {

class Examiner {
 public:
  /// `on_mismatch` hears of each confirmed one that is reported.
  Examiner(Parent& parent, const Assignment& assignment, Engine& engine,
           std::function<void(const Result&)> on_mismatch = {})
      : parent_(parent),
        engine_(engine),
        pace_(parent, assignment.duty),
        on_mismatch_(std::move(on_mismatch)),
        searches_(assignment.searches.begin(), assignment.searches.end()) {}

  /// Uses the GPU once the pace allows it, and then gives the searches that are under way their share of that time.
  void run(const std::function<void()>& use) { search(paced(use)); }
  void report(const Result& result);

 private:
  /// Returns the time that it took.
  Seconds paced(const std::function<void()>& use);
  void search(Seconds spent);
  void obey(const Message& message);
  void answer(const Question& question);
  void search_once(SmSearch& search);

  Parent& parent_;
  Engine& engine_;
  Pace pace_;
  std::function<void(const Result&)> on_mismatch_;
  std::list<SmSearch> searches_;
  std::set<std::string> impossible_;  ///< kernels whose trial this worker can't run
  Seconds searched_{0};
  Seconds owed_{0};
};

}  // namespace gpusoak
