// A kernel of about a millisecond on an H100, which reads and writes 32 MiB each. It prints its launches a second.
#include <chrono>

#include "tests/programs/program.h"

constexpr unsigned kThreads = 256;
constexpr unsigned kCount = 8 << 20;

__global__ void iterate(const float* input, float* output) {
  const unsigned own = blockIdx.x * kThreads + threadIdx.x;
  float value = input[own];
#pragma unroll 32
  for (int step = 0; step < 3584; ++step) value = fmaf(value, 0.9999F, 0.0001F);
  output[own] = value;
}

int main() {
  constexpr int kLaunches = 500;
  const float* const input = random_floats(kCount);
  auto* const output = allocate<float>(kCount);
  const auto seconds_for = [&](int launches) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < launches; ++i) launch(iterate, kCount / kThreads, kThreads, nullptr, input, output);
    check(cudaDeviceSynchronize());
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  seconds_for(100);
  std::printf("%.1f\n", kLaunches / seconds_for(kLaunches));
}
