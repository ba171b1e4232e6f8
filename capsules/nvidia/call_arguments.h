// The arguments of the driver's calls, as CUPTI passes them to a callback. Several calls begin alike, and only what
// gpusoak reads is declared. A test checks these against CUPTI's header.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>

namespace gpusoak::cupti {

/// A cooperative launch has no `options`.
struct LaunchArguments {
  CUfunction function;
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t shared_bytes;
  CUstream stream;
  void** parameters;
  void** options;
};

struct LaunchExArguments {
  const CUlaunchConfig* config;
  CUfunction function;
  void** parameters;
  void** options;
};

struct AllocationArguments {
  const uint64_t* address;
  size_t bytes;
};

/// Of a copy or a memset in one dimension.
struct WriteArguments {
  uint64_t address;
  uint64_t source_or_value;
  size_t count;
};

template <class First>
First first_argument(const void* arguments) {
  return *static_cast<const First*>(arguments);
}

}  // namespace gpusoak::cupti
