// When a worker may load its GPU: not while it cools, and no more than the duty cycle allows.
#pragma once

#include <functional>

#include "daemon/protocol/parent.h"

namespace gpusoak {

class Pace {
 public:
  Pace(Parent& parent, double duty) : parent_(parent), duty_(duty) {}

  /// Returns once the next batch may start. It obeys Rest and Stop, and hands on any other message.
  void wait(const std::function<void(const Message&)>& on_message = [](const Message&) {});
  void idle_for(Clock::duration time) { idle_until_ = Clock::now() + time; }
  /// A batch that started then has just ended.
  void count_batch(Clock::time_point start) {
    idle_until_ = start + std::chrono::duration_cast<Clock::duration>((Clock::now() - start) / duty_);
  }

 private:
  Parent& parent_;
  double duty_;
  Clock::time_point idle_until_ = Clock::now();
  bool resting_ = false;
};

}  // namespace gpusoak
