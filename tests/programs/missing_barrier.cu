// A missing barrier that needs two blocks per SM. Alone on an SM, each warp reads its neighbour's value long before the
// neighbour writes the next one.
#include "tests/programs/program.h"

constexpr unsigned kThreads = 128;
constexpr unsigned kValues = 64;

__global__ void __launch_bounds__(kThreads) diffuse(const float* input, float* output) {
  __shared__ float edge[kThreads];
  const unsigned first = blockIdx.x * kThreads * kValues + threadIdx.x;
  float values[kValues];
#pragma unroll
  for (unsigned i = 0; i < kValues; ++i) values[i] = input[first + i * kThreads];
#pragma unroll 1
  for (int step = 0; step < 40; ++step) {
    edge[threadIdx.x] = values[kValues - 1];
    __syncthreads();
    float left = edge[(threadIdx.x + 1) % kThreads];
#pragma unroll
    for (float& value : values) {
      const float old = value;
      value = fmaf(0.7F, old, 0.3F * left);
      left = old;
    }
  }
#pragma unroll
  for (unsigned i = 0; i < kValues; ++i) output[first + i * kThreads] = values[i];
}

int main() {
  const unsigned blocks = 2 * sm_count();
  const size_t count = size_t{blocks} * kThreads * kValues;
  auto* const output = allocate<float>(count);
  launch(diffuse, blocks, kThreads, nullptr, random_floats(count), output);
  print_sum(output, count);
}
