// One of the program's calls to the driver, as CUPTI reports it.
#pragma once

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <string_view>

#include "capsules/nvidia/call_arguments.h"

namespace gpusoak {

/// Its text says why something can't become a capsule.
class Unrecordable : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

class DriverCall {
 public:
  DriverCall(const char* full_name, const void* arguments)
      : name_(full_name, std::strcspn(full_name, "_")),
        arguments_(arguments),
        is_per_thread_(std::strstr(full_name, "_pt") != nullptr) {}

  /// Without its suffixes, such as cuMemcpyHtoD.
  std::string_view name() const { return name_; }
  bool is_one_of(std::initializer_list<std::string_view> names) const { return std::ranges::count(names, name_) > 0; }

  template <class Arguments>
  const Arguments& arguments() const {
    return *static_cast<const Arguments*>(arguments_);
  }

  template <class First, class Second>
  const cupti::TwoArguments<First, Second>& first_two() const {
    return arguments<cupti::TwoArguments<First, Second>>();
  }

  /// The null stream is another one in a program that was compiled with a default stream for each thread.
  CUstream stream(CUstream given = nullptr) const {
    if (given != nullptr) return given;
    return is_per_thread_ ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;  // NOLINT(performance-no-int-to-ptr)
  }

 private:
  std::string_view name_;
  const void* arguments_;
  bool is_per_thread_;
};

}  // namespace gpusoak
