// A sum that reads shared memory which no thread has written. It is right as long as that happens to hold zeros.
#include "tests/programs/program.h"

constexpr unsigned kThreads = 96;
constexpr unsigned kSlots = 128;

__global__ void sum_rows(const float* rows, float* sums) {
  __shared__ float partial[kSlots];
  partial[threadIdx.x] = rows[blockIdx.x * kThreads + threadIdx.x];
  for (unsigned half = kSlots / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

int main() {
  const unsigned rows = sm_count();
  auto* const sums = allocate<float>(rows);
  launch(sum_rows, rows, kThreads, nullptr, random_floats(rows * kThreads), sums);
  print_sum(sums, rows);
}
