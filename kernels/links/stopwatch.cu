#include "kernels/core/tile.cuh"
#include "kernels/links/stopwatch.h"

namespace gpusoak {
namespace {

__global__ void wait_at(volatile Stopwatch::Gate* gate, uint64_t most_nanoseconds) {
  const uint64_t start = device_nanoseconds();
  while (gate->is_open == 0) {
    if (device_nanoseconds() - start <= most_nanoseconds) continue;
    gate->has_given_up = 1;
    return;
  }
}

}  // namespace

std::optional<Seconds> Stopwatch::time(cudaStream_t stream, const std::function<void()>& enqueue_work) const {
  *gate_ = {};
  volatile Gate& gate = *gate_;
  enqueue(wait_at, {1, 1}, stream, &gate, std::chrono::nanoseconds(kPatience).count());
  GPUSOAK_CUDA(cudaEventRecord(started_.get(), stream));
  enqueue_work();
  GPUSOAK_CUDA(cudaEventRecord(finished_.get(), stream));
  gate.is_open = 1;
  GPUSOAK_CUDA(cudaEventSynchronize(finished_.get()));
  if (gate.has_given_up != 0) return std::nullopt;
  float milliseconds = 0;
  GPUSOAK_CUDA(cudaEventElapsedTime(&milliseconds, started_.get(), finished_.get()));
  return Seconds(milliseconds / 1e3);
}

}  // namespace gpusoak
