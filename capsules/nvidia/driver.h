// The CUDA driver's own interface, which is loaded at run time.
#pragma once

#include <cuda.h>

#include "kernels/core/errors.h"
#include "kernels/core/shared_library.h"

/// cuda.h renames many functions with macros, as cuMemcpyDtoH to cuMemcpyDtoH_v2, so the name is expanded first.
#define GPUSOAK_SPELLING(name) #name
#define GPUSOAK_DRIVER_FUNCTION(name) ::gpusoak::driver_function<decltype(name)>(GPUSOAK_SPELLING(name))
/// Throws a DeviceError that names the function and the error.
#define GPUSOAK_DRIVER(name, ...) ::gpusoak::check_driver(GPUSOAK_DRIVER_FUNCTION(name)(__VA_ARGS__), #name)

namespace gpusoak {

template <class Function>
Function* driver_function(const char* name) {
  static const SharedLibrary driver("libcuda.so.1");
  Function* const function = driver.find<Function>(name);
  if (function == nullptr) throw DeviceError(std::string("this needs driver 550 or later, which has ") + name);
  return function;
}

inline void check_driver(CUresult result, const char* call) {
  if (result == CUDA_SUCCESS) return;
  const char* name = "an unknown error";
  GPUSOAK_DRIVER_FUNCTION(cuGetErrorName)(result, &name);
  const bool is_from_device_code = result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_ASSERT ||
                                   (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
  throw DeviceError(std::string(name != nullptr ? name : "an unknown error") + " from " + call,
                    is_from_device_code ? DeviceError::Cause::kernel : DeviceError::Cause::other);
}

}  // namespace gpusoak
