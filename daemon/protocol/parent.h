#pragma once

#include <chrono>
#include <mutex>

#include "daemon/protocol/messages.h"

namespace gpusoak {

/// A child's end of the socket. The process exits as soon as the supervisor is gone.
class Parent {
 public:
  /// Ties this process's life to the supervisor's, and names it for ps.
  explicit Parent(const char* process_name);

  /// From now on the process isn't killed with the supervisor. It exits at its next send or receive instead.
  static void outlive_briefly();

  /// From any thread.
  void send(const Message& message);
  std::optional<Message> receive(std::chrono::milliseconds patience);
  Message receive();
  /// Exits instead if Stop has come. It is for a worker that is sent nothing else, and has no batch under way.
  void send_unless_stopped(const Message& message);

 private:
  std::mutex sending_;
  std::string received_;
};

/// Before CUDA starts. A process that finds no MPS daemon uses the GPU directly.
void stay_out_of_mps();

}  // namespace gpusoak
