// Launches that share large allocations in changing pairs, as a model's kernels do.
#include "tests/programs/program.h"

constexpr unsigned kThreads = 256;
constexpr unsigned kBuffers = 12;

__global__ void add_grid_size(const float* input, float* output) {
  const unsigned own = blockIdx.x * kThreads + threadIdx.x;
  output[own] = input[own] + static_cast<float>(gridDim.x);
}

int main() {
  std::vector<float*> buffers(kBuffers);
  for (unsigned i = 0; i < kBuffers; ++i) {
    const size_t count = (5 + i % 3 * 4) << 20;
    buffers[i] = allocate<float>(count);
    check(cudaMemset(buffers[i], 0, count * sizeof(float)));
  }
  for (unsigned i = 0; i < 2 * kBuffers; ++i)
    launch(add_grid_size, 100 + i, kThreads, nullptr, buffers[5 * i % kBuffers], buffers[(7 * i + 3) % kBuffers]);
  print_sum(buffers.front(), kThreads);
}
