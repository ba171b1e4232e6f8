// A worker or the monitor, seen from the supervisor.
#pragma once

#include <optional>

#include "daemon/protocol/messages.h"
#include "daemon/support/event_loop.h"

namespace gpusoak {

/// Nothing here ever waits for the child, which may be stuck in the driver and unable to die. Destroying it kills it.
class Child : public Interface {
 public:
  virtual void send(const Message& message) = 0;
  /// What it has sent already is still delivered.
  virtual void kill() = 0;
  /// Its wait status, once it has ended and all that it sent has been delivered.
  virtual std::optional<int> ended() = 0;
  /// By SIGSTOP or a debugger.
  virtual bool is_stopped() const = 0;
};

BOOST_DEFINE_ENUM_CLASS(ChildKind, worker, monitor)

using OnMessage = std::function<void(const Message&)>;
/// Throws std::system_error.
using Spawner = std::function<std::unique_ptr<Child>(ChildKind, OnMessage)>;

/// Starts this binary with posix_spawn. Boost.Process won't do, since its destructor waits.
Spawner process_spawner(EventLoop& loop);

}  // namespace gpusoak
