// Writes to a disk in the background, and again each second for as long as that fails.
#pragma once

#include "daemon/support/background.h"
#include "daemon/support/log.h"

namespace gpusoak {

class RetriedWrite {
 public:
  /// The errand's work throws if it fails, and what follows it runs only if it didn't. A failure is logged after
  /// `consequence`.
  RetriedWrite(std::unique_ptr<Background> background, std::string consequence, std::function<Errand()> next)
      : consequence_(std::move(consequence)),
        next_(std::move(next)),
        rounds_(std::move(background), [this] { return next_round(); }) {}

  /// Unless a retry is due anyway.
  void request();
  /// Calls back with why it failed, or with nothing.
  void finish_within(double patience, std::function<void(const std::string& error)> then);
  void advance(double seconds);
  bool has_failed() const { return !error_.empty(); }

 private:
  Errand next_round();

  std::string consequence_;
  std::function<Errand()> next_;
  Rounds rounds_;
  std::string error_;
  double seconds_ = 0;
  double tried_at_ = 0;
  log::Limiter log_;
};

}  // namespace gpusoak
