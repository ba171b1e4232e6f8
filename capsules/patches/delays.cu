// The Sanitizer API makes a kernel call these at its memory accesses and barriers. They are compiled by themselves, and
// embedded in the binary.
#include "capsules/nvidia/sanitizer_api.h"
#include "capsules/player/delay_table.h"
#include "kernels/core/bits.h"

namespace gpusoak {
namespace {

constexpr uint32_t kAccessesPerDelay = 16;
constexpr uint32_t kBarriersPerDelay = 4;
/// Long enough for the other warps to get a tile or a round of a reduction ahead.
constexpr uint32_t kLeastNanoseconds = 500;
constexpr uint32_t kSpreadNanoseconds = 8000;
/// Watching makes every access take microseconds, and a warp has to get several accesses ahead of another.
constexpr uint32_t kWatchedSlowdown = 16;

__device__ __forceinline__ uint32_t entry_of(const DelayTable& table, uint64_t pc) {
  const uint64_t offset = (pc - table.first_pc) / kInstructionBytes;
  return offset < kTabledInstructions ? offset : kTabledInstructions - 1;
}

__device__ __forceinline__ uint32_t own_thread() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

/// The lanes of a warp read the same clock, so they sleep together.
__device__ __forceinline__ void delay_sometimes(DelayTable& table, uint32_t index, uint32_t one_in) {
  if (table.has_run[index] == 0) table.has_run[index] = 1;
  const uint32_t warp = own_thread() / 32;
  const Word chance = scramble(static_cast<Word>(clock64()), warp + 32 * blockIdx.x);
  const uint32_t nanoseconds = (kLeastNanoseconds + (chance >> 8) % kSpreadNanoseconds) *
                               (table.choice.watches_loads != 0 ? kWatchedSlowdown : 1);
  if (table.choice.delays[index] != 0 && chance % one_in == 0) asm volatile("nanosleep.u32 %0;" ::"r"(nanoseconds));
}

__device__ __forceinline__ void raise(volatile uint8_t& flag) {
  if (flag == 0) flag = 1;
}

template <bool kIsShared>
__device__ __forceinline__ Word byte_at(uint64_t address) {
  Word value = 0;
  if constexpr (kIsShared) {
    asm volatile("ld.volatile.shared.u8 %0, [%1];" : "=r"(value) : "r"(static_cast<uint32_t>(address)));
  } else {
    asm volatile("ld.volatile.global.u8 %0, [%1];" : "=r"(value) : "l"(address));
  }
  return value;
}

/// The Sanitizer API doesn't give an atomic's operands. But they follow from what the threads have read, so the patch
/// reads what each plain load is about to, and adds that up in any order.
template <bool kIsShared>
__device__ __forceinline__ void watch_access(LoadWatch& watch, uint32_t index, uint64_t address, uint32_t bytes,
                                             uint32_t flags) {
  const uint32_t block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
  volatile uint8_t& block_has_atomic = watch.trial.block_has_atomic[block % LoadWatch::kBlocks];
  const uint64_t word = address / sizeof(Word);
  if ((flags & sanitizer::kAtomicFlags) == sanitizer::kAtomicFlags) {
    raise(block_has_atomic);
    for (uint32_t i = 0; !kIsShared && i * sizeof(Word) < bytes; ++i)
      raise(watch.is_target[(word + i) % LoadWatch::kWords]);
    return;
  }
  if ((flags & sanitizer::kReadFlag) == 0) {
    if (!kIsShared && block_has_atomic != 0) watch.stores_after_atomic = 1;
    return;
  }
  Word digest = scramble(block, own_thread());
  for (uint32_t i = 0; i < bytes; ++i) {
    digest = fold(digest, byte_at<kIsShared>(address + i));
    if (!kIsShared && i % sizeof(Word) == 0 && watch.is_target[(word + i / sizeof(Word)) % LoadWatch::kWords] != 0)
      raise(watch.reads_target[index]);
  }
  atomicAdd(&watch.trial.digests[index], scramble(digest));
  raise(watch.is_load[index]);
  if (kIsShared) raise(watch.is_shared[index]);
  if (block_has_atomic != 0) raise(watch.follows_atomic[index]);
}

template <bool kIsShared>
__device__ __forceinline__ int on_access(void* data, uint64_t pc, void* address, uint32_t bytes, uint32_t flags) {
  DelayTable& table = *static_cast<DelayTable*>(data);
  const uint32_t index = entry_of(table, pc);
  if ((flags & sanitizer::kAtomicFlags) == sanitizer::kAtomicFlags && table.has_atomics == 0) table.has_atomics = 1;
  delay_sometimes(table, index, kAccessesPerDelay);
  if (table.choice.watches_loads != 0 && (flags & sanitizer::kPrefetchFlag) == 0)
    watch_access<kIsShared>(table.watch, index, reinterpret_cast<uint64_t>(address), bytes, flags);
  return sanitizer::kSuccess;
}

}  // namespace

extern "C" __device__ __attribute__((noinline)) int delay_shared(void* data, uint64_t pc, void* address, uint32_t bytes,
                                                                 uint32_t flags, const void* /*value*/) {
  return on_access<true>(data, pc, address, bytes, flags);
}

extern "C" __device__ __attribute__((noinline)) int delay_global(void* data, uint64_t pc, void* address, uint32_t bytes,
                                                                 uint32_t flags, const void* /*value*/) {
  return on_access<false>(data, pc, address, bytes, flags);
}

extern "C" __device__ __attribute__((noinline)) int delay_barrier(void* data, uint64_t pc, uint32_t /*barrier*/,
                                                                  uint32_t /*threads*/, uint32_t /*flags*/) {
  DelayTable& table = *static_cast<DelayTable*>(data);
  delay_sometimes(table, entry_of(table, pc), kBarriersPerDelay);
  return sanitizer::kSuccess;
}

}  // namespace gpusoak
