// Error checks and owners for CUDA's handles.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <type_traits>

/// Throws a DeviceError that names the call, its place and the error.
#define GPUSOAK_CUDA(call) ::gpusoak::check_cuda((call), #call, __FILE__, __LINE__)

namespace gpusoak {

void check_cuda(cudaError_t error, const char* call, const char* file, int line);

/// Releasing fails only once the context is lost, which the call that lost it has reported.
template <auto release>
struct Releaser {
  template <class Handle>
  void operator()(Handle handle) const {
    release(handle);
  }
};

template <class Handle, auto release>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<release>>;

using Stream = Owner<cudaStream_t, cudaStreamDestroy>;
using Event = Owner<cudaEvent_t, cudaEventDestroy>;
using Graph = Owner<cudaGraph_t, cudaGraphDestroy>;
using GraphExec = Owner<cudaGraphExec_t, cudaGraphExecDestroy>;
template <class T>
using DeviceArray = Owner<T*, cudaFree>;
template <class T>
using PinnedArray = Owner<T*, cudaFreeHost>;

Stream make_stream();
/// Of the highest priority.
Stream make_urgent_stream();
/// Waiting for such an event sleeps, where CUDA's default would spin.
Event make_event();

template <class T>
DeviceArray<T> device_array(size_t count) {
  void* memory = nullptr;
  GPUSOAK_CUDA(cudaMalloc(&memory, count * sizeof(T)));
  return DeviceArray<T>(static_cast<T*>(memory));
}

template <class T>
PinnedArray<T> pinned_array(size_t count) {
  void* memory = nullptr;
  GPUSOAK_CUDA(cudaMallocHost(&memory, count * sizeof(T)));
  return PinnedArray<T>(static_cast<T*>(memory));
}

struct Dimensions {
  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  uint32_t cluster = 1;  ///< blocks per cluster
};

void launch_kernel(const void* entry, const Dimensions& size, cudaStream_t stream, void** arguments);

template <class... Parameters>
void enqueue(void (*entry)(Parameters...), const Dimensions& size, cudaStream_t stream,
             std::type_identity_t<Parameters>... arguments) {
  void* pointers[] = {&arguments...};
  launch_kernel(reinterpret_cast<const void*>(entry), size, stream, pointers);
}

/// Loads a kernel and lets it take all of an SM's shared memory. With one split between L1 and shared memory for
/// every kernel, padding alone decides occupancy, and what one kernel leaves there is what the next one finds.
void allow_all_shared_memory(const void* entry, uint32_t capacity);

}  // namespace gpusoak
