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

/// The lanes of a warp read the same clock, so they sleep together.
__device__ __forceinline__ void delay_sometimes(DelayTable& table, uint64_t pc, uint32_t one_in) {
  const uint64_t offset = (pc - table.first_pc) / DelayTable::kInstructionBytes;
  const uint64_t index = offset < DelayTable::kInstructions ? offset : DelayTable::kInstructions - 1;
  if (table.has_run[index] == 0) table.has_run[index] = 1;
  const uint32_t warp = (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) / 32;
  const Word chance = scramble(static_cast<Word>(clock64()), warp + 32 * blockIdx.x);
  const uint32_t nanoseconds = kLeastNanoseconds + (chance >> 8) % kSpreadNanoseconds;
  if (table.delays[index] != 0 && chance % one_in == 0) asm volatile("nanosleep.u32 %0;" ::"r"(nanoseconds));
}

}  // namespace

extern "C" __device__ __attribute__((noinline)) int delay_access(void* data, uint64_t pc, void* /*address*/,
                                                                 uint32_t /*bytes*/, uint32_t flags,
                                                                 const void* /*value*/) {
  DelayTable& table = *static_cast<DelayTable*>(data);
  if ((flags & sanitizer::kAtomicFlags) == sanitizer::kAtomicFlags && table.has_atomics == 0) table.has_atomics = 1;
  delay_sometimes(table, pc, kAccessesPerDelay);
  return sanitizer::kSuccess;
}

extern "C" __device__ __attribute__((noinline)) int delay_barrier(void* data, uint64_t pc, uint32_t /*barrier*/,
                                                                  uint32_t /*threads*/, uint32_t /*flags*/) {
  delay_sometimes(*static_cast<DelayTable*>(data), pc, kBarriersPerDelay);
  return sanitizer::kSuccess;
}

}  // namespace gpusoak
