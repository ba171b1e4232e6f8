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
  std::array<CUstream, 2> streams;  ///< the first of cuMemAllocAsync, the second of cuMemAllocFromPoolAsync
};

/// Of a copy or a memset in one dimension. Here and below, only an asynchronous call has a stream.
struct WriteArguments {
  uint64_t address;
  uint64_t source_or_value;
  size_t count;
  CUstream stream;
};

struct RowFillArguments {
  uint64_t address;
  size_t pitch;
  uint32_t value;
  size_t count;
  size_t rows;
  CUstream stream;
};

/// Of the many calls that begin with two handles or pointers.
template <class First, class Second>
struct TwoArguments {
  First first;
  Second second;
};

}  // namespace gpusoak::cupti
