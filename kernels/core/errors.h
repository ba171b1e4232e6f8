#pragma once

#include <stdexcept>
#include <string>

namespace gpusoak {

/// What CUDA's error 802 means for an operator.
constexpr const char* kFabricAdvice = "on a node with NVSwitches, check that nvidia-fabricmanager is running";

class DeviceError : public std::runtime_error {
 public:
  enum class Cause {
    other,       ///< known to say nothing against the card, such as a lack of memory
    kernel,      ///< a sticky error that running device code raised
    library,     ///< a library failed at something that it had offered to do
    comparison,  ///< the comparison missed a planted error
    fabric,      ///< the node's NVSwitches aren't set up
    unknown      ///< any other error of CUDA
  };

  explicit DeviceError(const std::string& what, Cause cause = Cause::other) : std::runtime_error(what), cause_(cause) {}
  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

/// This card or its libraries can't run one particular job. Other jobs are unaffected.
class UnsupportedJob : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace gpusoak
