// Kernels with no race, each of which reaches its data in another way. The program exits with its first argument.
#include "tests/programs/program.h"

constexpr unsigned kBlocks = 256;
constexpr unsigned kThreads = 256;
constexpr unsigned kCount = kBlocks * kThreads;

__constant__ float factor;
__device__ unsigned char calls[3];

__device__ unsigned own() { return blockIdx.x * kThreads + threadIdx.x; }

__global__ void with_variables(const float* input, float* output) {
  if (own() < kCount - 5) output[own()] = factor * input[own()];
  if (own() == 0) ++calls[2];
}

__global__ void through_pointers(float* const* both) { both[1][own()] = both[0][own()] + 1; }

__global__ void with_atomics(const float* input, float* sums) { atomicAdd(&sums[own() % 8], input[own()]); }

/// It counts on new memory holding zeros.
__global__ void onto_new_memory(const float* input, float* output) { output[own()] += input[own()]; }

__global__ void on_managed_memory(float* values) { values[own()] = 1; }

__global__ void on_host_memory(float* values) { values[own()] = 1; }

__global__ void in_a_graph(float* values) { values[own()] = 2; }

int main(int argc, char** argv) {
  float* const input = random_floats(kCount);
  auto* const output = allocate<float>(kCount - 1);
  const float three = 3;
  check(cudaMemcpyToSymbol(factor, &three, sizeof three));
  for (int round = 0; round < 2; ++round) launch(with_variables, kBlocks, kThreads, nullptr, input, output);
  print_sum(output, kCount - 5);

  float* const both[] = {input, random_floats(kCount)};
  auto* const pointers = allocate<float*>(2);
  check(cudaMemcpy(pointers, both, sizeof both, cudaMemcpyHostToDevice));
  launch(through_pointers, kBlocks, kThreads, nullptr, pointers);
  print_sum(both[1], kCount);

  launch(with_atomics, kBlocks, kThreads, nullptr, input, random_floats(8));
  launch(onto_new_memory, kBlocks, kThreads, nullptr, input, allocate<float>(kCount));

  float* shared_with_host = nullptr;
  check(cudaMallocManaged(&shared_with_host, kCount * sizeof(float)));
  launch(on_managed_memory, kBlocks, kThreads, nullptr, shared_with_host);
  check(cudaMallocHost(&shared_with_host, kCount * sizeof(float)));
  launch(on_host_memory, kBlocks, kThreads, nullptr, shared_with_host);
  check(cudaDeviceSynchronize());

  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  check(cudaStreamCreate(&stream));
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  launch(in_a_graph, kBlocks, kThreads, stream, input);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&runnable, graph, 0));
  check(cudaGraphLaunch(runnable, stream));
  print_sum(input, kCount);
  return argc > 1 ? std::atoi(argv[1]) : 0;
}
