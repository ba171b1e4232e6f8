#include "daemon/protocol/parent.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "daemon/support/exit.h"

namespace gpusoak {
namespace {

[[noreturn]] void leave() { _exit(static_cast<int>(ExitCode::internal)); }

}  // namespace

Parent::Parent(const char* process_name) {
  // If the supervisor died before this, its end of the socket is closed and the first send or receive exits.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, process_name);
}

void Parent::outlive_briefly() { prctl(PR_SET_PDEATHSIG, 0); }

void stay_out_of_mps() { setenv("CUDA_MPS_PIPE_DIRECTORY", "/nonexistent/gpusoak", 1); }

void Parent::send(const Message& message) {
  const std::string line = encode(message) + '\n';
  const std::scoped_lock lock(sending_);
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t sent = ::send(kChildDescriptor, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) leave();
    if (sent > 0) rest.remove_prefix(static_cast<size_t>(sent));
  }
}

std::optional<Message> Parent::receive(std::chrono::milliseconds patience) {
  while (received_.find('\n') == std::string::npos) {
    pollfd socket{kChildDescriptor, POLLIN, 0};
    if (poll(&socket, 1, static_cast<int>(patience.count())) <= 0) return std::nullopt;
    std::array<char, 4096> block{};
    const ssize_t size = read(kChildDescriptor, block.data(), block.size());
    if (size <= 0) leave();
    received_.append(block.data(), static_cast<size_t>(size));
  }
  const size_t end = received_.find('\n');
  Message message = decode(std::string_view(received_).substr(0, end));
  received_.erase(0, end + 1);
  return message;
}

void Parent::send_unless_stopped(const Message& message) {
  if (receive({})) _exit(0);
  send(message);
}

Message Parent::receive() {
  for (;;) {
    if (auto message = receive(std::chrono::hours(1))) return *std::move(message);
  }
}

}  // namespace gpusoak
