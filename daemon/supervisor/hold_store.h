// A process's holds, which are written in the background whenever they change.
#pragma once

#include "daemon/supervisor/holds.h"
#include "daemon/supervisor/retried_write.h"

namespace gpusoak {

class HoldStore {
 public:
  /// It may block, and throws if it fails.
  using Write = std::function<void(const Holds&)>;

  HoldStore(const Holds& stored, Write write, std::unique_ptr<Background> background)
      : holds_(stored),
        written_(stored),
        write_(std::move(write)),
        writes_(std::move(background), "holds won't survive a restart", [this] { return next_write(); }) {}

  Holds& holds() { return holds_; }

  /// Calls back with why the holds won't survive a restart, or with nothing.
  void save(std::function<void(const std::string& error)> then) {
    // A job waits for this answer.
    constexpr double kPatience = 0.3;
    writes_.finish_within(kPatience, std::move(then));
  }

  void advance(double seconds) {
    writes_.advance(seconds);
    if (holds_ != written_) writes_.request();
  }

 private:
  Errand next_write() {
    return {[write = write_, holds = holds_, has_changed = holds_ != written_] {
              if (has_changed) write(holds);
            },
            [this, holds = holds_] { written_ = holds; }};
  }

  Holds holds_;
  Holds written_;
  Write write_;
  RetriedWrite writes_;
};

}  // namespace gpusoak
