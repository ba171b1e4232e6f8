#include "capsules/player/whole_comparison.h"
#include "kernels/core/tile.cuh"

namespace gpusoak {
namespace {

constexpr uint32_t kThreads = 256;
constexpr uint64_t kPoisonUnit = uint64_t{kPoison} << 32 | kPoison;

/// Where the recording has the zeros of new memory, the kernel may have written nothing and left the poison.
__device__ uint64_t without_poison(uint64_t actual, uint64_t expected) {
  uint64_t cleared = actual;
  for (uint64_t byte = 0xff; byte != 0; byte <<= 8) {
    if ((expected & byte) == 0 && (actual & byte) == (kPoisonUnit & byte)) cleared &= ~byte;
  }
  // A word that differs anyway stays as it is, since it may be another place's.
  for (uint64_t word = 0xffffffff; word != 0; word <<= 32) {
    if ((cleared & word) == (expected & word)) actual = (actual & ~word) | (expected & word);
  }
  return actual;
}

/// What one thread finds.
class Finder {
 public:
  __device__ Finder(const Restoration& job, const Piece& piece) : job_(job), piece_(piece) {}

  __device__ bool is_poisoned() const { return job_.poison_unwritten && piece_.is_unwritten; }

  __device__ void compare(uint32_t offset, uint64_t actual, uint64_t expected) {
    if (actual == expected || !job_.compares) return;
    const Difference difference{piece_.offset + offset, is_poisoned() ? without_poison(actual, expected) : actual,
                                piece_.buffer};
    if (difference.actual == expected) return;
    if (score_.wrong_words == 0) is_first_failure_ = claim_log();
    digest_ += digest_of(difference);
    score_.add(difference.offset, difference.actual, expected);
    if (!is_first_failure_ || !log_has_room_) return;
    const uint32_t place = atomicAdd(&job_.log->count, 1U);
    log_has_room_ = place < kMostDifferences;
    if (log_has_room_) job_.differences[place] = difference;
  }

  __device__ void report() const {
    if (score_.wrong_words == 0) return;
    atomicAdd(&job_.digests[job_.progress->trials_done], digest_);
    if (!is_first_failure_) return;
    BufferScore& total = job_.buffers[piece_.buffer];
    atomicAdd(&total.wrong_words, score_.wrong_words);
    atomicAdd(&total.balance, score_.balance);
    atomicMin(&total.first_offset, score_.first_offset);
    atomicMax(&total.last_offset, score_.last_offset);
  }

 private:
  __device__ bool claim_log() const {
    const uint32_t holder = atomicCAS(&job_.log->first_failed_trial, 0U, job_.progress->trials_done + 1);
    return holder == 0 || holder == job_.progress->trials_done + 1;
  }

  const Restoration& job_;
  const Piece& piece_;
  unsigned long long digest_ = 0;
  BufferScore score_;
  bool is_first_failure_ = false;
  bool log_has_room_ = true;
};

__global__ void __launch_bounds__(kThreads) compare_and_restore(Restoration job) {
  const Piece piece = job.pieces[blockIdx.x];
  Finder finder(job, piece);
  const bool is_aligned = reinterpret_cast<uintptr_t>(piece.live) % sizeof(ulonglong2) == 0;
  const uint32_t bulk = is_aligned ? piece.bytes / sizeof(ulonglong2) * sizeof(ulonglong2) : 0;

  for (uint32_t at = threadIdx.x * sizeof(ulonglong2); at < bulk; at += kThreads * sizeof(ulonglong2)) {
    auto& live = *reinterpret_cast<ulonglong2*>(piece.live + at);
    const ulonglong2 actual = live;
    const ulonglong2 expected = *reinterpret_cast<const ulonglong2*>(piece.after + at);
    ulonglong2 start = piece.before == piece.after ? expected : *reinterpret_cast<const ulonglong2*>(piece.before + at);
    if (finder.is_poisoned()) start = {kPoisonUnit, kPoisonUnit};
    finder.compare(at, actual.x, expected.x);
    finder.compare(at + sizeof(uint64_t), actual.y, expected.y);
    if (actual.x != start.x || actual.y != start.y) live = start;
  }

  for (uint32_t at = bulk + threadIdx.x * sizeof(uint64_t); at < piece.bytes; at += kThreads * sizeof(uint64_t)) {
    const uint64_t actual = unit_at(piece.live, piece.bytes, at);
    const uint64_t start = finder.is_poisoned() ? kPoisonUnit : unit_at(piece.before, piece.bytes, at);
    finder.compare(at, actual, unit_at(piece.after, piece.bytes, at));
    for (uint32_t i = 0; actual != start && i < sizeof start && at + i < piece.bytes; ++i)
      piece.live[at + i] = static_cast<uint8_t>(start >> 8 * i);
  }
  finder.report();
}

}  // namespace

void load_whole_comparison(const Card& card) {
  allow_all_shared_memory(reinterpret_cast<const void*>(compare_and_restore), card.shared_capacity);
}

void enqueue_restoration(const Restoration& restoration, cudaStream_t stream) {
  if (restoration.piece_count > 0)
    enqueue(compare_and_restore, {restoration.piece_count, kThreads}, stream, restoration);
}

}  // namespace gpusoak
