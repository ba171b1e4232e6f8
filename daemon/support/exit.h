#pragma once

#include <stdexcept>
#include <string>

namespace gpusoak {

enum class ExitCode { pass = 0, gpu_failed = 1, inconclusive = 2, bug_found = 3, usage = 64, internal = 70 };

/// Ends a command with this message and exit code.
class Refusal : public std::runtime_error {
 public:
  Refusal(ExitCode code, const std::string& what) : std::runtime_error(what), code_(code) {}
  ExitCode code() const { return code_; }

 private:
  ExitCode code_;
};

class UsageError : public Refusal {
 public:
  explicit UsageError(const std::string& what) : Refusal(ExitCode::usage, what) {}
};

}  // namespace gpusoak
