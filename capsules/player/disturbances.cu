#include "capsules/player/disturbances.h"
#include "kernels/core/tile.cuh"

namespace gpusoak {
namespace {

constexpr uint32_t kFillThreads = 1024;
constexpr uint64_t kOccupationNanoseconds = 16'000;
constexpr uint64_t kHeadStartNanoseconds = 4'000;

/// In PTX, because nothing here reads these stores and the compiler might drop them.
__global__ void __launch_bounds__(kFillThreads) fill_shared(Word value, uint32_t bytes) {
  const uint32_t base = shared_address(shared_array<Word>());
  for (uint32_t byte = threadIdx.x * 16; byte < bytes; byte += kFillThreads * 16)
    asm volatile("st.volatile.shared.v4.u32 [%0], {%1, %1, %1, %1};" ::"r"(base + byte), "r"(value));
}

__device__ void spin(uint64_t nanoseconds) {
  const uint64_t start = device_nanoseconds();
  while (device_nanoseconds() - start < nanoseconds) continue;
}

__global__ void occupy(const Scoreboard* board) {
  const uint64_t seed = mix(board->salt + board->progress.trials_done);
  if (Dice(seed, 1, sm_id()).unit() < Dice(seed).unit()) spin(kOccupationNanoseconds);
}

__global__ void give_head_start() { spin(kHeadStartNanoseconds); }

}  // namespace

void load_disturbances(const Card& card) {
  allow_all_shared_memory(reinterpret_cast<const void*>(fill_shared), card.shared_capacity);
  allow_all_shared_memory(reinterpret_cast<const void*>(occupy), card.shared_capacity);
  allow_all_shared_memory(reinterpret_cast<const void*>(give_head_start), card.shared_capacity);
}

void enqueue_disturbed(const CudaCard& gpu, const SideStream& side, const Conditions& conditions,
                       const std::function<void()>& enqueue_work) {
  const Card& card = gpu.card();
  // A block that takes all shared memory has its SM to itself, so one block per SM reaches them all.
  enqueue(fill_shared, {card.sm_count, kFillThreads, card.shared_capacity}, gpu.stream(),
          conditions.poison_shared ? kPoison : 0, card.shared_capacity);
  if (conditions.stress == Stress::none && !conditions.other_sms) return enqueue_work();
  side.fork_from(gpu.stream());
  if (conditions.other_sms) {
    enqueue(occupy, {card.sm_count, 1, card.shared_capacity}, side.get(), gpu.board());
    enqueue(give_head_start, {1, 1}, gpu.stream());
  }
  if (conditions.stress != Stress::none) enqueue_stress(conditions.stress, gpu.scratch(), card, side.get());
  enqueue_work();
  side.join(gpu.stream());
}

}  // namespace gpusoak
