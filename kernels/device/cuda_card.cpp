#include "kernels/device/cuda_card.h"

#include <cuda_occupancy.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "kernels/device/unified_memory.h"

namespace gpusoak {
namespace {

cudaDeviceProp properties_of(int ordinal) {
  cudaDeviceProp properties{};
  GPUSOAK_CUDA(cudaGetDeviceProperties(&properties, ordinal));
  return properties;
}

Card open_card(int ordinal) {
  const cudaDeviceProp properties = properties_of(ordinal);
  GPUSOAK_CUDA(cudaSetDevice(ordinal));
  GPUSOAK_CUDA(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
  Card card{.architecture = properties.major * 10 + properties.minor,
            .sm_count = static_cast<uint32_t>(properties.multiProcessorCount),
            .shared_capacity = static_cast<uint32_t>(properties.sharedMemPerBlockOptin)};
  const cudaOccDeviceProp occupancy_properties(properties);
  int unit = 0;
  const cudaOccError found = cudaOccSMemAllocationGranularity(&unit, &occupancy_properties);
  if (found == CUDA_OCC_SUCCESS) card.shared_unit = static_cast<uint32_t>(unit);
  return card;
}

}  // namespace

int cuda_ordinal(const std::string& uuid) {
  int count = 0;
  GPUSOAK_CUDA(cudaGetDeviceCount(&count));
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    if (uuid.empty() || uuid == uuid_text(properties_of(ordinal).uuid.bytes)) return ordinal;
  }
  throw DeviceError(fmt::format("CUDA doesn't show {}", uuid));
}

CudaCard::CudaCard(const std::string& uuid) : ordinal_(cuda_ordinal(uuid)), card_(open_card(ordinal_)) {
  load_comparison(card_);
  load_injection(card_);
  load_stress(card_);
  GPUSOAK_CUDA(cudaMemsetAsync(scratch(), 0, kScratchWords * sizeof(Word), stream()));
}

uint64_t CudaCard::testable_bytes() const {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  int is_integrated = 0;
  GPUSOAK_CUDA(cudaMemGetInfo(&free_bytes, &total_bytes));
  GPUSOAK_CUDA(cudaDeviceGetAttribute(&is_integrated, cudaDevAttrIntegrated, ordinal_));
  return gpusoak::testable_bytes(free_bytes, is_integrated != 0);
}

void CudaCard::set_workspace(uint64_t bytes, uint64_t asked) {
  card_.workspace_bytes = bytes;
  card_.workspace_asked = asked;
}

double CudaCard::time(const std::function<void()>& enqueue_work, const std::function<void()>& meanwhile) const {
  GPUSOAK_CUDA(cudaEventRecord(started_.get(), stream()));
  enqueue_work();
  GPUSOAK_CUDA(cudaEventRecord(finished_.get(), stream()));
  for (bool goes_on = static_cast<bool>(meanwhile); goes_on;) {
    meanwhile();
    goes_on = cudaEventQuery(finished_.get()) == cudaErrorNotReady;
  }
  GPUSOAK_CUDA(cudaEventSynchronize(finished_.get()));
  float milliseconds = 0;
  GPUSOAK_CUDA(cudaEventElapsedTime(&milliseconds, started_.get(), finished_.get()));
  return std::max(milliseconds / 1e3, 1e-6);
}

double CudaCard::fill(const Budget& budget, uint32_t grain, uint32_t most_queued,
                      const std::function<void(uint32_t)>& enqueue_trials,
                      const std::function<void()>& meanwhile) const {
  const double wanted_seconds = std::chrono::duration<double>(budget.time).count();
  double seconds = 0;
  uint32_t done = 0;
  for (uint32_t next = 1; next > 0;) {
    seconds += time([&] { enqueue_trials(next); }, meanwhile);
    done += next;
    const double fit = std::floor(std::max(0.0, wanted_seconds - seconds) * done / seconds);
    next = static_cast<uint32_t>(std::min<double>(fit, most_queued));
    if (next > grain) next -= next % grain;
    next = seconds < 0.9 * wanted_seconds ? std::min(next, budget.trials - done) : 0;
  }
  return seconds;
}

void SideStream::fork_from(cudaStream_t main) const {
  GPUSOAK_CUDA(cudaEventRecord(forked_.get(), main));
  GPUSOAK_CUDA(cudaStreamWaitEvent(get(), forked_.get()));
}

void SideStream::join(cudaStream_t main) const {
  GPUSOAK_CUDA(cudaEventRecord(joined_.get(), get()));
  GPUSOAK_CUDA(cudaStreamWaitEvent(main, joined_.get()));
}

uint32_t padding_for(uint32_t blocks_per_sm, uint32_t least, uint32_t most,
                     const std::function<uint32_t(uint32_t)>& occupancy) {
  while (least < most) {
    const uint32_t middle = least + (most - least) / 2;
    if (occupancy(middle) <= blocks_per_sm) {
      most = middle;
    } else {
      least = middle + 1;
    }
  }
  return least;
}

}  // namespace gpusoak
