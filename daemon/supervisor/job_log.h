// Follows who has each card, and writes the changes in the background.
#pragma once

#include "daemon/ledger/job_file.h"
#include "daemon/supervisor/gpu.h"
#include "daemon/supervisor/retried_write.h"

namespace gpusoak {

class JobLog {
 public:
  /// It may block, and throws if it fails.
  using Write = std::function<void(std::span<const Occupancy>)>;

  JobLog(Write write, std::unique_ptr<Background> background)
      : write_(std::move(write)),
        writes_(std::move(background), "jobs can't be recorded", [this] { return next_write(); }) {}

  void look_at(std::span<const Gpu* const> gpus, UnixTime now);
  void advance(double seconds) { writes_.advance(seconds); }
  /// Whether nothing is left that is worth waiting for.
  bool is_idle() const { return unwritten_.empty() || writes_.has_failed(); }

 private:
  Errand next_write();

  Write write_;
  RetriedWrite writes_;
  std::optional<JobsByCard> latest_;
  std::vector<Occupancy> unwritten_;
};

}  // namespace gpusoak
