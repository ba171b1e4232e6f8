#include "daemon/worker/pace.h"

#include <unistd.h>

#include <algorithm>

namespace gpusoak {

void Pace::wait(const std::function<void(const Message&)>& on_message) {
  using namespace std::chrono_literals;
  for (;;) {
    const auto idle = std::chrono::floor<std::chrono::milliseconds>(resting_ ? 1s : idle_until_ - Clock::now());
    const std::optional<Message> message = parent_.receive(std::clamp<std::chrono::milliseconds>(idle, 0s, 1s));
    if (!message && idle < 1s) return;
    if (!message) {
      parent_.send(Idle{});
    } else if (std::holds_alternative<Stop>(*message)) {
      _exit(0);
    } else if (const auto* rest = std::get_if<Rest>(&*message)) {
      resting_ = rest->resting;
    } else {
      on_message(*message);
    }
  }
}

}  // namespace gpusoak
