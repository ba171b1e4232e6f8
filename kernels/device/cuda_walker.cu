// The walk on a real GPU: one kernel with a loop for each row.
#include <algorithm>

#include "kernels/device/walker.h"
#include "kernels/instructions/execute.cuh"

namespace gpusoak {
namespace {

constexpr uint32_t kWalkThreads = kLegsAtOnce * kSmLanes;
/// That leaves each thread 40 registers, and so room on the SM for a block of wgmma with one multiplying warp group.
constexpr uint32_t kWalkBlocksByRegisters = kCompiledArchitecture == 75 ? 2 : 3;

/// The rows of a family draw their operands with the same code.
enum class Family : uint32_t { lap, narrow, wide };

struct DeviceLeg {
  uint64_t first_step;
  uint32_t steps;
  RowId row;
  Family family;
  uint32_t is_uniform;
  Values values;
  uint32_t lap_bits;
};

struct BlockStamp {
  uint32_t sm;
  uint32_t schedulers;  ///< a bit for each that had a warp
};

__constant__ DeviceLeg device_legs[kMostLegs];

constexpr Family family_of(const Row& row) {
  if (row.operands.walk == Walk::every_input) return Family::lap;
  return row.operands.is_wide() ? Family::wide : Family::narrow;
}

template <Family kFamily, bool kUniform>
struct OfFamily {
  static constexpr bool takes(const Row& row) { return family_of(row) == kFamily && row.is_uniform() == kUniform; }
};

struct AnyRow {
  static constexpr bool takes(const Row& /*row*/) { return true; }
};

/// A warp's scheduler follows from its place on the SM.
__device__ inline uint32_t sm_lane() {
  uint32_t warp = 0;
  asm volatile("mov.u32 %0, %%warpid;" : "=r"(warp));
  return warp % kSchedulers * kWarp + threadIdx.x % kWarp;
}

/// Counts up once for the whole warp.
__device__ inline uint32_t take_next(uint32_t& counter) {
  return __shfl_sync(0xffffffff, threadIdx.x % kWarp == 0 ? atomicAdd(&counter, 1) : 0, 0);
}

/// lane_digest() in a way that the compiler keeps apart. It would otherwise take the rows off the uniform datapath.
__device__ inline Word uniform_lane_digest(Word value, uint32_t lane) {
  Word mixed = 0;
  asm volatile("xor.b32 %0, %1, %2;" : "=r"(mixed) : "r"(value), "r"(lane));
  return mixed;
}

template <class Filter, class StepAt>
__device__ inline Word walk_steps(const DeviceLeg& leg, uint64_t number, StepAt step_at) {
  Word digest = 0;
#pragma unroll 1
  for (uint32_t done = 0; done < leg.steps; ++done, ++number) {
    auto step = step_at(number);
    visit_row<Filter>(leg.row, [&](auto row) {
#pragma unroll 1
      for (uint32_t round = 0; round < kStepResults / decltype(step)::kRoundResults; ++round) {
        digest = row.digest_round(digest, step);
        step.end_round(row.kWalk);
      }
      // If the loop led straight to the code that all rows share, ptxas would give it a second copy of its body.
      asm volatile("// row %0" ::"n"(decltype(row)::kRow));
    });
  }
  return digest;
}

/// `leg` and `source` are the same leg: the first decides the branches, and the second the operands.
template <bool kUniform>
__device__ inline Word walk_leg(const DeviceLeg& leg, const DeviceLeg& source, uint32_t lane) {
  if (leg.family == Family::lap) {
    return walk_steps<OfFamily<Family::lap, kUniform>>(
        leg, source.first_step, [&](uint64_t step) { return LapStep(source.lap_bits, step, lane); });
  }
  if (leg.family == Family::narrow) {
    return walk_steps<OfFamily<Family::narrow, kUniform>>(leg, source.first_step, [&](uint64_t step) {
      return BandStep<Word>(device_bands.at(source.values, step), step, lane);
    });
  }
  return walk_steps<OfFamily<Family::wide, kUniform>>(leg, source.first_step, [&](uint64_t step) {
    return BandStep<uint64_t>(device_bands.at(source.values, step), step, lane);
  });
}

__global__ void __launch_bounds__(kWalkThreads, kWalkBlocksByRegisters)
    walk_legs(uint32_t count, Word* digests, BlockStamp* stamps, uint32_t* nanoseconds) {
  __shared__ uint32_t taken[kSchedulers];
  __shared__ uint32_t first_sm;
  if (threadIdx.x < kSchedulers) taken[threadIdx.x] = 0;
  if (threadIdx.x == 0) first_sm = sm_id();
  __syncthreads();

  const uint32_t lane = sm_lane();
  uint32_t mine = take_next(taken[lane / kWarp]);
  // The compiler puts a row on the uniform datapath only if its operands come from a plain loop counter such as this
  // one, and if no branch depends on what that counter loads.
#pragma unroll 1
  for (uint32_t index = 0; index < count; ++index) {
    if (index < mine) continue;
    const DeviceLeg& leg = device_legs[mine];
    const bool is_timed = blockIdx.x == 0 && lane == 0;
    if (is_timed) nanoseconds[mine] = static_cast<uint32_t>(device_nanoseconds());
    const Word digest = leg.is_uniform != 0 ? uniform_lane_digest(walk_leg<true>(leg, device_legs[index], 0), lane)
                                            : lane_digest(walk_leg<false>(leg, leg, lane), lane);
    digests[(blockIdx.x * count + mine) * kSmLanes + lane] = digest;
    if (is_timed) nanoseconds[mine] = static_cast<uint32_t>(device_nanoseconds()) - nanoseconds[mine];
    mine = take_next(taken[lane / kWarp]);
  }

  __syncthreads();
  if (threadIdx.x != 0) return;
  BlockStamp stamp{sm_id() == first_sm ? first_sm : kNoSm, 0};
  for (uint32_t scheduler = 0; scheduler < kSchedulers; ++scheduler)
    stamp.schedulers |= (taken[scheduler] > 0 ? 1U : 0U) << scheduler;
  stamps[blockIdx.x] = stamp;
}

/// One warp of the lane's scheduler computes, and the lane writes its results and then a 1.
__global__ void __launch_bounds__(kWalkThreads)
    compute_singly(RowId id, uint32_t sm, uint32_t lane, const RowOperands* operands, uint64_t* results) {
  __shared__ uint32_t taken;
  if (threadIdx.x == 0) taken = 0;
  __syncthreads();
  const uint32_t own_lane = sm_lane();
  if (sm_id() != sm || own_lane / kWarp != lane / kWarp) return;
  const uint32_t turn = take_next(taken);
  if (turn != 0) return;
#pragma unroll 1
  for (uint32_t index = 0; index < kStepResults; ++index) {
    const RowOperands own = operands[index * kWarp + threadIdx.x % kWarp];
    uint64_t result = 0;
    visit_row<AnyRow>(id, [&](auto row) { result = row.execute(own); });
    if (own_lane == lane) results[index] = result;
  }
  if (own_lane == lane) results[kStepResults] = 1;
}

class CudaWalker final : public Walker {
 public:
  explicit CudaWalker(const Card& card)
      // No two blocks with over half of the shared memory fit on one SM.
      : launch_{card.sm_count, kWalkThreads, card.shared_capacity / 2 + 1024},
        digests_(device_array<Word>(digest_words(kMostLegs))),
        host_digests_(pinned_array<Word>(digest_words(kMostLegs))),
        stamps_(pinned_array<BlockStamp>(card.sm_count)) {
    allow_all_shared_memory(reinterpret_cast<const void*>(walk_legs), card.shared_capacity);
    allow_all_shared_memory(reinterpret_cast<const void*>(compute_singly), card.shared_capacity);
    upload_row_tables(stream_.get());
  }

  void start(std::span<const Leg> legs, uint32_t legs_at_once, std::chrono::duration<double> /*expected*/) override {
    count_ = static_cast<uint32_t>(legs.size());
    legs_at_once_ = legs_at_once;
    std::ranges::transform(legs, legs_.get(), [](const Leg& leg) {
      const Row& row = row_of(leg.row);
      return DeviceLeg{
          leg.first_step,       leg.steps, leg.row, family_of(row), row.is_uniform() ? 1U : 0U, row.operands.values,
          row.operands.lap_bits};
    });
    std::fill_n(stamps_.get(), launch_.grid.x, BlockStamp{kNoSm, 0});
    GPUSOAK_CUDA(cudaMemcpyToSymbolAsync(device_legs, legs_.get(), count_ * sizeof(DeviceLeg), 0,
                                         cudaMemcpyHostToDevice, stream_.get()));
    GPUSOAK_CUDA(cudaMemsetAsync(digests_.get(), 0xff, digest_words(count_) * sizeof(Word), stream_.get()));
    GPUSOAK_CUDA(cudaEventRecord(started_.get(), stream_.get()));
    enqueue(walk_legs, {launch_.grid, legs_at_once_ * kSmLanes, launch_.shared_bytes}, stream_.get(), count_,
            digests_.get(), stamps_.get(), nanoseconds_.get());
    GPUSOAK_CUDA(cudaEventRecord(finished_.get(), stream_.get()));
  }

  bool is_done() override { return cudaEventQuery(finished_.get()) != cudaErrorNotReady; }

  Digests finish() override {
    // Queued any earlier, this copy could hold up those of a batch that runs beside the walk.
    GPUSOAK_CUDA(cudaMemcpyAsync(host_digests_.get(), digests_.get(), digest_words(count_) * sizeof(Word),
                                 cudaMemcpyDeviceToHost, stream_.get()));
    GPUSOAK_CUDA(cudaStreamSynchronize(stream_.get()));
    float milliseconds = 0;
    GPUSOAK_CUDA(cudaEventElapsedTime(&milliseconds, started_.get(), finished_.get()));
    Digests digests{.device_seconds = milliseconds / 1e3};
    for (uint32_t leg = 0; leg < count_; ++leg)
      digests.leg_seconds.push_back(nanoseconds_.get()[leg] / 1e9 / legs_at_once_);
    const size_t words = size_t{count_} * kSmLanes;
    for (uint32_t block = 0; block < launch_.grid.x; ++block) {
      const BlockStamp& stamp = stamps_.get()[block];
      if (stamp.schedulers == (1U << kSchedulers) - 1)
        digests.copies.push_back({stamp.sm, {host_digests_.get() + block * words, words}});
    }
    return digests;
  }

  std::vector<uint64_t> results_of(RowId row, std::span<const RowOperands> operands, uint32_t sm,
                                   uint32_t lane) override {
    GPUSOAK_CUDA(cudaMemcpyAsync(operands_.get(), operands.data(), operands.size() * sizeof(RowOperands),
                                 cudaMemcpyHostToDevice, stream_.get()));
    results_.get()[kStepResults] = 0;
    enqueue(compute_singly, launch_, stream_.get(), row, sm, lane, operands_.get(), results_.get());
    GPUSOAK_CUDA(cudaStreamSynchronize(stream_.get()));
    if (results_.get()[kStepResults] == 0) return {};
    return {results_.get(), results_.get() + kStepResults};
  }

 private:
  size_t digest_words(uint32_t legs) const { return size_t{launch_.grid.x} * legs * kSmLanes; }

  Dimensions launch_;
  uint32_t count_ = 0;
  uint32_t legs_at_once_ = kLegsAtOnce;
  /// With a priority of its own, the stream shares no queue of the driver's with those of the batches.
  Stream stream_ = make_urgent_stream();
  Event started_ = make_event();
  Event finished_ = make_event();
  DeviceArray<Word> digests_;
  PinnedArray<Word> host_digests_;
  PinnedArray<BlockStamp> stamps_;
  PinnedArray<DeviceLeg> legs_ = pinned_array<DeviceLeg>(kMostLegs);
  PinnedArray<uint32_t> nanoseconds_ = pinned_array<uint32_t>(kMostLegs);
  DeviceArray<RowOperands> operands_ = device_array<RowOperands>(size_t{kStepResults} * kWarpLanes);
  PinnedArray<uint64_t> results_ = pinned_array<uint64_t>(kStepResults + 1);
};

}  // namespace

std::unique_ptr<Walker> open_cuda_walker(const Card& card) { return std::make_unique<CudaWalker>(card); }

}  // namespace gpusoak
