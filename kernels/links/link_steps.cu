#include "kernels/links/link_steps.h"

namespace gpusoak {
namespace {

constexpr uint32_t kThreads = 256;
constexpr uint32_t kBlocksPerSm = 8;

__device__ uint32_t first_item() { return blockIdx.x * kThreads + threadIdx.x; }
__device__ uint32_t item_stride() { return gridDim.x * kThreads; }

__global__ void __launch_bounds__(kThreads) fill(Word* words, uint32_t count, Input data) {
  for (uint32_t i = first_item(); i < count; i += item_stride()) words[i] = data.word(i);
}

__global__ void __launch_bounds__(kThreads)
    move(uint4* __restrict__ to, const uint4* __restrict__ from, uint32_t count) {
#pragma unroll 4
  for (uint32_t i = first_item(); i < count; i += item_stride()) to[i] = from[i];
}

__global__ void __launch_bounds__(kThreads) move_atomically(Word* to, const Word* from, uint32_t count) {
  for (uint32_t i = first_item(); i < count; i += item_stride()) {
    const Word wanted = from[i];
    const Word first_part = scramble(wanted);
    const Word old = atomicAdd_system(&to[i], first_part);
    atomicAdd_system(&to[i], wanted - first_part - old);
  }
}

__device__ __attribute__((noinline)) void note_wrong_word(LinkScore* score, uint32_t trial, WrongLinkWord word) {
  if (atomicMax(&score->last_failed_trial, trial + 1) <= trial) atomicAdd(&score->failures, 1);
  if (atomicExch(&score->has_wrong_word, 1) == 0) score->wrong_word = word;
}

__global__ void __launch_bounds__(kThreads) compare(const uint4* __restrict__ quads, uint32_t count, Input data,
                                                    uint32_t first_index, Frame frame, LinkScore* score) {
  bool is_wrong = false;
  WrongLinkWord wrong;
#pragma unroll 4
  for (uint32_t i = first_item(); i < count; i += item_stride()) {
    // Marked as read only once, so that it leaves L2 before what is still needed.
    const uint4 quad = __ldcs(&quads[i]);
    uint32_t index = first_index + 4 * i;
    for (const Word actual : {quad.x, quad.y, quad.z, quad.w}) {
      if (actual != data.word(index)) {
        is_wrong = true;
        wrong = {index, actual};
      }
      ++index;
    }
  }
  if (is_wrong) note_wrong_word(score, frame.trial(), wrong);
}

Dimensions size_for(const Queue& queue) { return {queue.sm_count * kBlocksPerSm, kThreads}; }

}  // namespace

void enqueue_fill(std::span<Word> words, const Input& data, const Queue& queue) {
  enqueue(fill, size_for(queue), queue.stream, words.data(), words.size(), data);
}

void enqueue_move(std::span<Word> to, const Word* from, const Queue& queue) {
  enqueue(move, size_for(queue), queue.stream, reinterpret_cast<uint4*>(to.data()),
          reinterpret_cast<const uint4*>(from), to.size() / 4);
}

void enqueue_atomic_move(std::span<Word> to, const Word* from, const Queue& queue) {
  enqueue(move_atomically, size_for(queue), queue.stream, to.data(), from, to.size());
}

void enqueue_link_comparison(std::span<const Word> words, const Input& data, uint32_t first_index, const Frame& frame,
                             LinkScore* score, const Queue& queue) {
  enqueue(compare, size_for(queue), queue.stream, reinterpret_cast<const uint4*>(words.data()), words.size() / 4, data,
          first_index, frame, score);
}

}  // namespace gpusoak
