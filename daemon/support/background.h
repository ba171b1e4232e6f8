// Work that may block, such as a write to a disk, kept away from the loop that yields and serves.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "daemon/support/event_loop.h"
#include "kernels/core/interface.h"

namespace gpusoak {

struct Errand {
  std::function<void()> work;  ///< it must own all that it uses, since nobody waits for it at the end
  std::function<void()> then;  ///< in the loop, unless the Background is gone by then
};

class Background : public Interface {
 public:
  /// Only once the last errand has come back.
  virtual void run(Errand errand) = 0;
};

std::unique_ptr<Background> make_background_thread(EventLoop& loop);

/// Runs an errand again and again, one round at a time. Requests that come during a round share the next one.
class Rounds {
 public:
  /// `in_time` is false if the round hasn't ended yet.
  using Waiter = std::function<void(bool in_time)>;

  Rounds(std::unique_ptr<Background> background, std::function<Errand()> next)
      : background_(std::move(background)), next_(std::move(next)) {}

  void request();
  /// Requests a round, and waits for it. There is no wait if the one under way has already taken longer than that.
  void after_next(double patience, Waiter waiter);
  void advance(double seconds);
  /// Of the round under way, or 0.
  double age() const { return age_; }

 private:
  struct Wait {
    uint64_t round;
    double seconds_left;
    Waiter waiter;
  };

  void begin();
  void end_waits();

  std::unique_ptr<Background> background_;
  std::function<Errand()> next_;
  uint64_t begun_ = 0;
  uint64_t ended_ = 0;
  bool is_requested_ = false;
  double age_ = 0;
  std::vector<Wait> waits_;
};

}  // namespace gpusoak
