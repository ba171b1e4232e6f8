// Kernels that add floats with atomics in shared memory. Only the last two have a race.
#include "tests/programs/program.h"

constexpr unsigned kBlocks = 8192;
constexpr unsigned kThreads = 128;
constexpr unsigned kRounds = 4;
constexpr unsigned kBins = 16;

__device__ unsigned own() { return blockIdx.x * kThreads + threadIdx.x; }

template <class Real>
__device__ void sum_in_rounds(const float* input, Real* output) {
  __shared__ Real sum;
  for (unsigned round = 0; round < kRounds; ++round) {
    if (threadIdx.x == 0) sum = 0;
    __syncthreads();
    if (threadIdx.x % 8 == 0) atomicAdd(&sum, input[own() + round] / Real{3});
    __syncthreads();
    if (threadIdx.x == 0) output[blockIdx.x * kRounds + round] = sum;
  }
}

__global__ void float_sums(const float* input, float* output) { sum_in_rounds(input, output); }
__global__ void double_sums(const float* input, double* output) { sum_in_rounds(input, output); }

__global__ void histogram_by_block(const float* input, float* sums) {
  __shared__ float of_block[kBins];
  if (threadIdx.x < kBins) of_block[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&of_block[static_cast<unsigned>(input[own()] * kBins)], input[own() + 1]);
  __syncthreads();
  if (threadIdx.x < kBins) atomicAdd(&sums[threadIdx.x], of_block[threadIdx.x]);
}

/// A plain store releases the lock while other warps' atomics are trying for it.
__global__ void sum_under_lock(const float* input, float* output) {
  __shared__ unsigned lock;
  __shared__ float sum;
  if (threadIdx.x == 0) lock = 0;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  if (threadIdx.x % 32 == 0) {
    while (atomicCAS(&lock, 0U, 1U) != 0) __nanosleep(100);
    atomicAdd(&sum, input[own()] / 3);
    __threadfence_block();
    *static_cast<volatile unsigned*>(&lock) = 0;
  }
  __syncthreads();
  if (threadIdx.x == 0) output[blockIdx.x] = sum;
}

/// The last warp clears what the others have added, behind a barrier that isn't __syncthreads.
__global__ void sum_behind_other_barrier(const float* input, float* output) {
  __shared__ float sum;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  const bool is_last_warp = threadIdx.x >= kThreads - 32;
  const bool is_first_warp = threadIdx.x < 32;
  if (is_first_warp) return;
  if (!is_last_warp) atomicAdd(&sum, input[own()] / 3);
  asm volatile("bar.sync 1, %0;" ::"n"(kThreads - 32) : "memory");
  if (threadIdx.x != kThreads - 1) return;
  output[blockIdx.x] = sum;
  *static_cast<volatile float*>(&sum) = 0;
}

__global__ void sum_cleared_late(const float* input, float* output) {
  __shared__ float sum;
  if (threadIdx.x == 0) sum = 0;  // a barrier is missing after this
  float value = 0;
  for (unsigned round = 0; round < kRounds; ++round) value += input[own() + round];
  atomicAdd(&sum, value);
  __syncthreads();
  if (threadIdx.x == 0) output[blockIdx.x] = sum;
}

__global__ void sum_read_early(const float* input, float* output) {
  __shared__ float sum;
  if (threadIdx.x == 0) sum = 1 << 20;
  __syncthreads();
  if (threadIdx.x % 32 == 0) atomicAdd(&sum, input[own()]);
  // A barrier is missing here, and what it loses is as small as rounding.
  if (threadIdx.x == 0) output[blockIdx.x] = *static_cast<volatile float*>(&sum);
}

int main() {
  const float* const input = random_floats(kBlocks * kThreads + kRounds);
  const auto run = [&]<class Real>(void (*kernel)(const float*, Real*)) {
    launch(kernel, kBlocks, kThreads, nullptr, input, zeros<Real>(size_t{kBlocks} * kRounds));
  };
  run(double_sums);
  for (const auto kernel :
       {float_sums, histogram_by_block, sum_under_lock, sum_behind_other_barrier, sum_cleared_late, sum_read_early})
    run(kernel);
  check(cudaDeviceSynchronize());
}
