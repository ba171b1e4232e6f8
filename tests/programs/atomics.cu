// Kernels with atomics. Only the last has a race, and its error is as small as rounding.
#include "tests/programs/program.h"

constexpr unsigned kBlocks = 256;
constexpr unsigned kThreads = 256;
constexpr unsigned kCount = kBlocks * kThreads;
constexpr unsigned kBins = 16;

__device__ unsigned own() { return blockIdx.x * kThreads + threadIdx.x; }

__global__ void histogram(const float* input, unsigned* counts) {
  __shared__ unsigned of_block[kBins];
  if (threadIdx.x < kBins) of_block[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&of_block[static_cast<unsigned>(input[own()] * kBins)], 1U);
  __syncthreads();
  if (threadIdx.x < kBins) atomicAdd(&counts[threadIdx.x], of_block[threadIdx.x]);
}

__global__ void weighted_histogram(const float* input, float* sums) {
  __shared__ float values[kThreads];
  values[threadIdx.x] = input[own()];
  __syncthreads();
  atomicAdd(&sums[static_cast<unsigned>(values[threadIdx.x] * kBins)], values[(threadIdx.x + 32) % kThreads]);
}

__global__ void list(const float* input, unsigned* length, unsigned* chosen) {
  if (input[own()] > 0.5F) chosen[atomicAdd(length, 1U)] = own();
}

__global__ void sum_with_race(const float* input, float* sum) {
  __shared__ float values[kThreads];
  values[threadIdx.x] = 1000 + input[own()];
  __syncthreads();
  const float neighbour = values[(threadIdx.x + 32) % kThreads];
  // A barrier is missing here.
  values[threadIdx.x] = (values[threadIdx.x] + neighbour) / 2;
  __syncthreads();
  atomicAdd(&sum[threadIdx.x], values[threadIdx.x]);
}

int main() {
  const float* const input = random_floats(kCount);
  launch(histogram, kBlocks, kThreads, nullptr, input, zeros<unsigned>(kBins));
  launch(weighted_histogram, kBlocks, kThreads, nullptr, input, zeros<float>(kBins));
  launch(list, kBlocks, kThreads, nullptr, input, zeros<unsigned>(1), allocate<unsigned>(kCount));
  launch(sum_with_race, kBlocks, kThreads, nullptr, input, zeros<float>(kThreads));
  check(cudaDeviceSynchronize());
}
