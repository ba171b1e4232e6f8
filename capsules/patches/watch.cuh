// The Sanitizer API doesn't give an atomic's operands. But they follow from what the threads have read, so these read
// what each plain load is about to, and add that up in any order.
#pragma once

#include "capsules/nvidia/sanitizer_api.h"
#include "capsules/patches/shared_history.cuh"
#include "kernels/core/bits.h"

namespace gpusoak {

struct Access {
  uint32_t instruction;  ///< its entry in the tables
  uint64_t address;
  uint32_t bytes;
  uint32_t flags;

  __device__ bool is_atomic() const { return (flags & sanitizer::kAtomicFlags) == sanitizer::kAtomicFlags; }
  __device__ bool is_store() const { return (flags & sanitizer::kReadFlag) == 0; }
  __device__ uint32_t words() const { return (bytes + sizeof(Word) - 1) / sizeof(Word); }
  __device__ uint32_t shared_word(uint32_t i) const { return (address / sizeof(Word) + i) % kSharedWords; }
  __device__ uint32_t global_word(uint32_t i) const { return (address / sizeof(Word) + i) % AccessWatch::kWords; }
};

__device__ __forceinline__ void raise(volatile uint8_t& flag) {
  if (flag == 0) flag = 1;
}

__device__ __forceinline__ volatile uint8_t& block_has_atomic(AccessWatch& watch) {
  return watch.trial.block_has_atomic[own_block() % AccessWatch::kBlocks];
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

__device__ __forceinline__ void count_load(AccessWatch& watch, uint32_t instruction, Word digest) {
  atomicAdd(&watch.trial.digests[instruction], scramble(digest));
  raise(watch.is_load[instruction]);
  if (block_has_atomic(watch) != 0) raise(watch.follows_atomic[instruction]);
}

__device__ __forceinline__ void watch_global(AccessWatch& watch, const Access& access) {
  if (access.is_atomic()) {
    raise(block_has_atomic(watch));
    for (uint32_t i = 0; i < access.words(); ++i) raise(watch.is_target[access.global_word(i)]);
  } else if (access.is_store()) {
    if (block_has_atomic(watch) != 0) watch.stores_after_atomic = 1;
  } else {
    Word digest = scramble(own_block(), own_thread());
    for (uint32_t i = 0; i < access.bytes; ++i) digest = fold(digest, byte_at<false>(access.address + i));
    for (uint32_t i = 0; i < access.words(); ++i) {
      if (watch.is_target[access.global_word(i)] != 0) raise(watch.reads_target[access.instruction]);
    }
    count_load(watch, access.instruction, digest);
  }
}

__device__ __forceinline__ void watch_shared_atomic(AccessWatch& watch, HistoryView& history, const Access& access) {
  raise(block_has_atomic(watch));
  const uint32_t load = history.last_load_of(access.shared_word(0));
  if (load < kTabledInstructions) raise(watch.feeds_atomic[load]);
  for (uint32_t i = 0; i < access.words(); ++i) {
    raise(watch.is_shared_target[access.shared_word(i)]);
    history.note_atomic(access.shared_word(i));
  }
}

/// A warp that has used an atomic on the word itself may have the right to store to it, as one that holds a lock has.
__device__ __forceinline__ void watch_shared_store(AccessWatch& watch, HistoryView& history, const Access& access) {
  for (uint32_t i = 0; i < access.words(); ++i) {
    const HistoryView::Past past = history.note_store(access.shared_word(i));
    if (past.rivals == 0 || past.has_own) continue;
    const Word digest = fold(scramble(own_block(), access.shared_word(i)), past.rivals);
    atomicAdd(&watch.trial.digests[access.instruction], scramble(digest));
    raise(watch.overwrites_atomics[access.instruction]);
  }
}

__device__ __forceinline__ void watch_shared_load(AccessWatch& watch, HistoryView& history, const Access& access) {
  Word digest = scramble(own_block(), own_thread());
  Word sums = digest;
  bool has_sum = false;
  for (uint32_t word = 0; word < access.words(); ++word) {
    const bool is_sum = history.past_of(access.shared_word(word)).is_sum;
    Word& into = is_sum ? sums : digest;
    for (uint32_t i = word * sizeof(Word); i < access.bytes && i / sizeof(Word) == word; ++i)
      into = fold(into, byte_at<true>(access.address + i));
    has_sum |= is_sum;
  }
  if (has_sum) atomicAdd(&watch.trial.sums[access.instruction], scramble(sums));
  history.note_load(access.shared_word(0), access.instruction);
  raise(watch.is_shared[access.instruction]);
  count_load(watch, access.instruction, digest);
}

__device__ __forceinline__ void watch_shared(AccessWatch& watch, HistoryView history, const Access& access) {
  if (access.is_atomic()) {
    watch_shared_atomic(watch, history, access);
  } else if (access.is_store()) {
    watch_shared_store(watch, history, access);
  } else {
    watch_shared_load(watch, history, access);
  }
}

}  // namespace gpusoak
