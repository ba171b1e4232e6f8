#include <thread>

#include "kernels/core/tile.cuh"
#include "kernels/device/fence.h"

namespace gpusoak {
namespace {

struct ClosedSms {
  bool is_closed[kMaxSms];
};

/// Every block waits until all have begun, so that each SM gets one. Preemption may move a block, which ends the fence.
__global__ void stand(ClosedSms sms, uint64_t most_nanoseconds, uint32_t* arrived, volatile FenceSignals* signals) {
  const uint32_t sm = sm_id();
  const uint64_t start = device_nanoseconds();
  if (atomicAdd(arrived, 1U) + 1 == gridDim.x) signals->is_up = 1;
  const volatile uint32_t& count = *arrived;
  while (count < gridDim.x || (sms.is_closed[sm % kMaxSms] && signals->is_released == 0)) {
    if (device_nanoseconds() - start > most_nanoseconds || sm_id() != sm) {
      signals->has_given_up = 1;
      return;
    }
    asm volatile("nanosleep.u32 20000;");
  }
}

}  // namespace

Fence::Fence(const Card& card) : card_(card) {
  allow_all_shared_memory(reinterpret_cast<const void*>(stand), card.shared_capacity);
}

bool Fence::hold(const Placement& closed, double most_seconds, const std::function<void()>& use) {
  if (card_.architecture < kLeastFencedArchitecture) return false;
  ClosedSms sms{};
  for (const uint32_t sm : closed) sms.is_closed[sm % kMaxSms] = true;
  *signals_ = {};
  volatile FenceSignals& signals = *signals_;
  GPUSOAK_CUDA(cudaMemsetAsync(arrived_.get(), 0, sizeof(uint32_t), stream_.get()));
  enqueue(stand, {card_.sm_count, 1, card_.shared_capacity}, stream_.get(), sms,
          static_cast<uint64_t>(1e9 * most_seconds), arrived_.get(), &signals);
  while (signals.is_up == 0 && cudaStreamQuery(stream_.get()) == cudaErrorNotReady)
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  use();
  signals.is_released = 1;
  GPUSOAK_CUDA(cudaStreamSynchronize(stream_.get()));
  return signals.has_given_up == 0;
}

}  // namespace gpusoak
