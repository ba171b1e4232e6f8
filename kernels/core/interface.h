#pragma once

namespace gpusoak {

/// The base of a class with virtual functions. A copy would slice it, so there is none.
class Interface {
 public:
  Interface() = default;
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  virtual ~Interface() = default;
};

}  // namespace gpusoak
