// two_streams FLAW [graph]: a step of 23 kernels, two copies and a fill on two streams, between cudaProfilerStart and
// cudaProfilerStop. FLAW is none, missing_wait, unwritten, or a number of seconds. That long after the start, one
// kernel begins to be wrong on SM 17, in about 1 of 20 launches.
#include <string>

#include "tests/programs/program.h"

// NOLINTBEGIN(readability-identifier-naming): a minimal toolkit has no header for these.
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();
// NOLINTEND(readability-identifier-naming)

constexpr unsigned kThreads = 256;
constexpr unsigned kBlocksPerSm = 4;
constexpr unsigned kBadSm = 17;
constexpr int kRounds = 9;

using Nanoseconds = unsigned long long;

__device__ unsigned own() { return blockIdx.x * kThreads + threadIdx.x; }

__device__ Nanoseconds now() {
  Nanoseconds time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

__global__ void read_clock(Nanoseconds* time) { *time = now(); }

__global__ void stir(float* values) { values[own()] = fmaf(values[own()], 0.9F, 0.05F); }

__global__ void produce(const float* input, float* output, unsigned count) {
  if (own() < count) output[own()] = input[own()] + 1;
}

__global__ void consume(const float* input, float* output) { output[own()] += input[own()]; }

__global__ void wear_out(float* values, Nanoseconds from) {
  unsigned sm = 0;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  const unsigned chance = static_cast<unsigned>(clock64()) * 0x9e3779b1U >> 8;
  const bool is_wrong = sm == kBadSm && threadIdx.x == 5 && chance % (20 * kBlocksPerSm) == 0 && now() > from;
  values[own()] = __uint_as_float(__float_as_uint(values[own()] * 0.5F) ^ (is_wrong ? 1 : 0));
}

__global__ void add_up(const float* input, float* sums) { atomicAdd(&sums[own() % 8], input[own()]); }

void order(cudaStream_t first, cudaStream_t second) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  check(cudaEventRecord(event, first));
  check(cudaStreamWaitEvent(second, event));
}

Nanoseconds time_of_wear(const std::string& flaw) {
  const auto seconds = std::strtoull(flaw.c_str(), nullptr, 10);
  auto* const clock = allocate<Nanoseconds>(1);
  launch(read_clock, 1, 1, nullptr, clock);
  Nanoseconds time = 0;
  check(cudaMemcpy(&time, clock, sizeof time, cudaMemcpyDeviceToHost));
  return seconds > 0 ? time + seconds * 1'000'000'000 : ~0ULL;
}

int main(int argc, char** argv) {
  const std::string flaw = argc > 1 ? argv[1] : "none";
  const unsigned blocks = kBlocksPerSm * sm_count();
  const unsigned count = blocks * kThreads;
  float* const left = random_floats(count);
  float* const right = random_floats(count);
  auto* const passed = allocate<float>(count);
  auto* const sums = allocate<float>(8);
  float* on_host = nullptr;
  check(cudaMallocHost(&on_host, 8 * sizeof(float)));
  const Nanoseconds wear = time_of_wear(flaw);
  cudaStream_t one = nullptr;
  cudaStream_t other = nullptr;
  check(cudaStreamCreateWithFlags(&one, cudaStreamNonBlocking));
  check(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));

  const auto step = [&] {
    order(one, other);
    check(cudaMemsetAsync(sums, 0, 8 * sizeof(float), other));
    launch(produce, blocks, kThreads, one, left, passed, flaw == "unwritten" ? count - 100 : count);
    if (flaw != "missing_wait") order(one, other);
    for (int round = 0; round < kRounds; ++round) {
      launch(stir, blocks, kThreads, one, left);
      launch(stir, blocks, kThreads, other, right);
    }
    launch(consume, blocks, kThreads, other, passed, right);
    order(other, one);
    launch(wear_out, blocks, kThreads, one, right, wear);
    launch(add_up, blocks, kThreads, one, right, sums);
    check(cudaMemcpyAsync(left, sums, 8 * sizeof(float), cudaMemcpyDeviceToDevice, one));
    launch(stir, blocks, kThreads, one, left);
    check(cudaMemcpyAsync(on_host, left, 8 * sizeof(float), cudaMemcpyDeviceToHost, one));
  };

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t runnable = nullptr;
  if (argc > 2) {
    check(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
    step();
    check(cudaStreamEndCapture(one, &graph));
    check(cudaGraphInstantiate(&runnable, graph, 0));
  }
  check(cudaProfilerStart());
  if (runnable == nullptr) step();
  if (runnable != nullptr) check(cudaGraphLaunch(runnable, one));
  check(cudaDeviceSynchronize());
  check(cudaProfilerStop());
}
