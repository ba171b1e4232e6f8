// SMs that are compared with each other can't see a fault that they all share. So the host keeps computing a sample of
// the fresh tiles that they agreed on, at low priority and on a twentieth of a core.
#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "kernels/core/job.h"

namespace gpusoak {

/// A fresh trial, as a job that repeats it, and the tile that its SMs agreed on.
struct Agreement {
  Job trial;
  std::vector<Word> words;
};

class Auditor {
 public:
  /// `on_doubt` is called at once, on the auditor's thread.
  explicit Auditor(std::function<void(const Job&)> on_doubt);

  /// Replaces what is waiting for the same variant. Variants take turns, so a quick one can't crowd the others out.
  void offer(Agreement agreement);
  /// Those that the host has disagreed with since the last call.
  std::vector<Agreement> take_doubted();

 private:
  using Key = std::pair<const Kernel*, uint32_t>;

  void work(const std::stop_token& stop);

  std::function<void(const Job&)> on_doubt_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<Key, Agreement> waiting_;
  std::vector<Agreement> doubted_;
  std::jthread thread_;
};

}  // namespace gpusoak
