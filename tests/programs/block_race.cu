// A race between blocks: each reads the next one's values, and later overwrites its own. It is right as long as all
// blocks start at about the same time.
#include "tests/programs/program.h"

constexpr unsigned kThreads = 128;

__global__ void smooth_in_place(float* values) {
  const unsigned own = blockIdx.x * kThreads + threadIdx.x;
  float value = values[own] + values[(own + kThreads) % (gridDim.x * kThreads)];
#pragma unroll 8
  for (int step = 0; step < 1600; ++step) value = fmaf(value, 0.9999F, 0.0001F);
  values[own] = value;
}

int main() {
  const unsigned blocks = sm_count();
  float* const values = random_floats(blocks * kThreads);
  launch(smooth_in_place, blocks, kThreads, nullptr, values);
  print_sum(values, blocks * kThreads);
}
