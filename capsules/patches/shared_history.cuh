// Keeps track of which warps' atomics have written each word of shared memory, and between which two barriers.
//
// A phase is a block's number with the count of the barriers that it has passed. Blocks start roughly in order, so an
// entry goes to the later of two that want it, and the earlier one then knows of no atomics.
#pragma once

#include "capsules/patches/place.cuh"
#include "capsules/player/delay_table.h"

namespace gpusoak {

/// The history as one thread sees it at one instruction.
class HistoryView {
 public:
  /// What atomics have done to a word since its last plain store.
  struct Past {
    bool is_sum = false;   ///< they have written it, and the thread is ordered after all of them
    uint32_t rivals = 0;   ///< the other warps that have written it with no barrier since
    bool has_own = false;  ///< the thread's warp has too
  };

  __device__ __forceinline__ HistoryView(SharedHistory& history, uint32_t words_per_block)
      : history_(history),
        first_word_(own_block() * words_per_block),
        thread_(history.threads[(own_block() * block_threads() + own_thread()) % SharedHistory::kThreads]),
        stored_phase_(read(thread_.phase)) {
    const uint32_t first = (own_block() + 1) * kBarriers;
    phase_ = max(stored_phase_, first);
    is_tracked_ = own_block() < UINT32_MAX / kBarriers && block_of(phase_) == block_of(first);
  }

  /// The count may wrap, which only makes an access look unordered in every trial alike.
  __device__ __forceinline__ void note_barrier() {
    const uint32_t next = block_of(phase_) * kBarriers + (phase_ + 1) % kBarriers;
    if (is_tracked_) atomicCAS(&thread_.phase, stored_phase_, next);
  }

  __device__ __forceinline__ void note_atomic(uint32_t word) {
    Entry& entry = entry_of(word);
    for (Entry seen = read(entry); is_tracked_ && block_of(phase_of(seen)) <= block_of(phase_);) {
      const Entry wanted = (phase_of(seen) == phase_ ? seen : Entry{phase_} << 32) | own_bit();
      const Entry found = wanted == seen ? seen : atomicCAS(&entry, seen, wanted);
      if (found == seen) return;
      seen = found;
    }
  }

  __device__ __forceinline__ Past past_of(uint32_t word) const { return past_in(read(entry_of(word))); }

  /// Returns what the store finds. The word is ordinary data afterwards, unless other warps are still at it.
  __device__ __forceinline__ Past note_store(uint32_t word) {
    const Entry seen = read(entry_of(word));
    const Past past = past_in(seen);
    if (past.is_sum) atomicCAS(&entry_of(word), seen, seen >> 32 << 32);
    return past;
  }

  __device__ __forceinline__ void note_load(uint32_t word, uint32_t instruction) {
    if (is_tracked_) thread_.last_load = tag_of(word) * kTabledInstructions + instruction;
  }

  /// The instruction of the thread's last load, if that was of this word and in this phase, or else
  /// kTabledInstructions.
  __device__ __forceinline__ uint32_t last_load_of(uint32_t word) const {
    const Entry load = read(thread_.last_load);
    return is_tracked_ && load / kTabledInstructions == tag_of(word) ? load % kTabledInstructions : kTabledInstructions;
  }

 private:
  using Entry = SharedHistory::Entry;
  static constexpr uint32_t kBarriers = 1 << 10;

  template <class T>
  static __device__ __forceinline__ T read(const volatile T& value) {
    return value;
  }
  static __device__ __forceinline__ uint32_t block_of(uint32_t phase) { return phase / kBarriers; }
  static __device__ __forceinline__ uint32_t phase_of(Entry entry) { return entry >> 32; }
  static __device__ __forceinline__ uint32_t own_bit() { return 1U << own_warp(); }

  __device__ __forceinline__ Entry tag_of(uint32_t word) const { return Entry{phase_} * kSharedWords + word; }
  __device__ __forceinline__ Entry& entry_of(uint32_t word) const {
    return history_.words[(first_word_ + word) % SharedHistory::kWords];
  }

  __device__ __forceinline__ Past past_in(Entry entry) const {
    const auto warps = static_cast<uint32_t>(entry);
    if (!is_tracked_ || warps == 0 || block_of(phase_of(entry)) != block_of(phase_)) return {};
    if (phase_of(entry) != phase_) return {.is_sum = true};
    return {warps == own_bit(), warps & ~own_bit(), (warps & own_bit()) != 0};
  }

  SharedHistory& history_;
  uint32_t first_word_;
  SharedHistory::Thread& thread_;
  uint32_t stored_phase_;
  uint32_t phase_ = 0;
  bool is_tracked_ = false;
};

}  // namespace gpusoak
