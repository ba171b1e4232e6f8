// The Sanitizer API makes a kernel call these at its memory accesses and barriers. They are compiled by themselves, and
// embedded in the binary.
#include "capsules/patches/watch.cuh"

namespace gpusoak {
namespace {

struct Delay {
  uint32_t one_in;
  /// Watching makes every access take microseconds, and a warp has to get several accesses ahead of another.
  uint32_t times_when_watching = 16;
};

constexpr Delay kAtAccess{16};
constexpr Delay kAtBarrier{4};
/// A store that clears a sum comes long before the atomics that it may race with.
constexpr Delay kAtStoreToTarget{4, 116};
/// Long enough for the other warps to get a tile or a round of a reduction ahead.
constexpr uint32_t kLeastNanoseconds = 500;
constexpr uint32_t kSpreadNanoseconds = 8000;
static_assert((kLeastNanoseconds + kSpreadNanoseconds) * kAtStoreToTarget.times_when_watching <= 1'000'000,
              "nanosleep takes no more");

__device__ __forceinline__ uint32_t entry_of(const DelayTable& table, uint64_t pc) {
  const uint64_t offset = (pc - table.first_pc) / kInstructionBytes;
  return offset < kTabledInstructions ? offset : kTabledInstructions - 1;
}

__device__ __forceinline__ bool is_watching(const DelayTable& table) { return table.choice.history != nullptr; }

__device__ __forceinline__ HistoryView history_of(const DelayTable& table) {
  return {*table.choice.history, table.shared_words_per_block};
}

/// The lanes of a warp read the same clock, so they sleep together.
__device__ __forceinline__ void delay_sometimes(DelayTable& table, uint32_t index, Delay delay) {
  raise(table.has_run[index]);
  const Word chance = scramble(static_cast<Word>(clock64()), own_warp() + 32 * blockIdx.x);
  const uint32_t nanoseconds =
      (kLeastNanoseconds + (chance >> 8) % kSpreadNanoseconds) * (is_watching(table) ? delay.times_when_watching : 1);
  if (table.choice.delays[index] != 0 && chance % delay.one_in == 0)
    asm volatile("nanosleep.u32 %0;" ::"r"(nanoseconds));
}

template <bool kIsShared>
__device__ __forceinline__ int on_access(void* data, uint64_t pc, void* address, uint32_t bytes, uint32_t flags) {
  DelayTable& table = *static_cast<DelayTable*>(data);
  const Access access{entry_of(table, pc), reinterpret_cast<uint64_t>(address), bytes, flags};
  if (access.is_atomic() && table.has_atomics == 0) table.has_atomics = 1;
  const bool watches = is_watching(table) && (flags & sanitizer::kPrefetchFlag) == 0;
  const bool is_to_target =
      kIsShared && watches && access.is_store() && table.watch.is_shared_target[access.shared_word(0)] != 0;
  delay_sometimes(table, access.instruction, is_to_target ? Delay(kAtStoreToTarget) : Delay(kAtAccess));
  if (watches && kIsShared) watch_shared(table.watch, history_of(table), access);
  if (watches && !kIsShared) watch_global(table.watch, access);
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

/// `threads` is 0 for a barrier of the whole block. One for a part of it orders nothing that the history knows of.
extern "C" __device__ __attribute__((noinline)) int delay_barrier(void* data, uint64_t pc, uint32_t /*barrier*/,
                                                                  uint32_t threads, uint32_t /*flags*/) {
  DelayTable& table = *static_cast<DelayTable*>(data);
  delay_sometimes(table, entry_of(table, pc), kAtBarrier);
  if (is_watching(table) && (threads == 0 || threads >= block_threads())) history_of(table).note_barrier();
  return sanitizer::kSuccess;
}

}  // namespace gpusoak
