#include "capsules/player/piece_kernels.h"
#include "kernels/core/tile.cuh"

namespace gpusoak {
namespace {

constexpr uint32_t kPieceThreads = 256;
constexpr uint32_t kVectorBytes = sizeof(ulonglong2);

/// How many whole vectors a piece has, if all of these addresses allow any.
template <class... Pointers>
__device__ uint32_t vectors_in(uint64_t bytes, Pointers... starts) {
  return (reinterpret_cast<uintptr_t>(starts) | ...) % kVectorBytes == 0 ? bytes / kVectorBytes : 0;
}

/// Loads several vectors before it uses any, which the full bandwidth needs.
template <class Use>
__device__ void for_each_vector(const uint8_t* start, uint32_t count, const Use& use) {
  constexpr uint32_t kAtOnce = 8;
  const auto* const vectors = reinterpret_cast<const ulonglong2*>(start);
  uint32_t first = threadIdx.x;
  for (; first + (kAtOnce - 1) * kPieceThreads < count; first += kAtOnce * kPieceThreads) {
    ulonglong2 loaded[kAtOnce];
#pragma unroll
    for (uint32_t i = 0; i < kAtOnce; ++i) loaded[i] = vectors[first + i * kPieceThreads];
#pragma unroll
    for (uint32_t i = 0; i < kAtOnce; ++i) use((first + i * kPieceThreads) * kVectorBytes, loaded[i]);
  }
  for (; first < count; first += kPieceThreads) use(first * kVectorBytes, vectors[first]);
}

__device__ void copy_in_block(uint8_t* to, const uint8_t* from, uint32_t bytes) {
  const uint32_t vectors = vectors_in(bytes, to, from);
  for_each_vector(from, vectors,
                  [&](uint32_t offset, ulonglong2 vector) { *reinterpret_cast<ulonglong2*>(to + offset) = vector; });
  for (const uint32_t offset : Share(vectors * kVectorBytes + threadIdx.x, bytes)) to[offset] = from[offset];
}

__device__ void fill_in_block(uint8_t* to, Word pattern, uint32_t bytes) {
  const uint32_t vectors = vectors_in(bytes, to);
  for (const uint32_t index : Share(threadIdx.x, vectors))
    reinterpret_cast<uint4*>(to)[index] = {pattern, pattern, pattern, pattern};
  for (const uint32_t offset : Share(vectors * kVectorBytes + threadIdx.x, bytes))
    to[offset] = static_cast<uint8_t>(pattern >> 8 * (offset % sizeof(Word)));
}

__global__ void __launch_bounds__(kPieceThreads) write_rows(RowWrite write, uint64_t pieces_per_row) {
  for (uint64_t piece = blockIdx.x; piece < write.rows * pieces_per_row; piece += gridDim.x) {
    const uint64_t row = piece / pieces_per_row;
    const uint64_t offset = piece % pieces_per_row * kDigestedBytes;
    const uint32_t bytes = write.bytes - offset < kDigestedBytes ? write.bytes - offset : kDigestedBytes;
    uint8_t* const to = write.to + row * write.to_pitch + offset;
    if (write.from == nullptr) fill_in_block(to, write.pattern, bytes);
    if (write.from != nullptr) copy_in_block(to, write.from + row * write.from_pitch + offset, bytes);
  }
}

__global__ void __launch_bounds__(kPieceThreads) copy_pieces(const PiecePair* pairs, Direction direction) {
  const auto [live, kept, bytes] = pairs[blockIdx.x];
  if (direction == Direction::to_live) copy_in_block(live, kept, bytes);
  if (direction == Direction::to_kept) copy_in_block(kept, live, bytes);
}

__global__ void __launch_bounds__(kPieceThreads) find_changes(const PiecePair* pairs, ChangedBytes* found) {
  __shared__ ChangedBytes changed;
  const PiecePair pair = pairs[blockIdx.x];
  if (threadIdx.x == 0) changed = {kDigestedBytes, 0};
  __syncthreads();
  ChangedBytes own{kDigestedBytes, 0};
  const auto note = [&](uint32_t offset, uint64_t mask) {
    if (mask == 0) return;
    own.first = min(own.first, offset + (__ffsll(static_cast<long long>(mask)) - 1) / 8);
    own.end = max(own.end, offset + 8 - __clzll(static_cast<long long>(mask)) / 8);
  };
  const uint32_t vectors = vectors_in(pair.bytes, pair.live, pair.kept);
  for_each_vector(pair.live, vectors, [&](uint32_t offset, ulonglong2 vector) {
    const auto kept = *reinterpret_cast<const ulonglong2*>(pair.kept + offset);
    note(offset, vector.x ^ kept.x);
    note(offset + sizeof(uint64_t), vector.y ^ kept.y);
  });
  for (const uint32_t offset : Share(vectors * kVectorBytes + threadIdx.x, pair.bytes))
    note(offset, pair.live[offset] ^ pair.kept[offset]);
  if (own.end > 0) {
    atomicMin(&changed.first, own.first);
    atomicMax(&changed.end, own.end);
  }
  __syncthreads();
  if (threadIdx.x == 0) found[blockIdx.x] = changed;
}

/// Every thread of the block gets it.
template <bool kIgnoresPoison>
__device__ uint64_t digest_in_block(const LivePiece& piece) {
  __shared__ uint64_t of_warps[kPieceThreads / kWarp];
  uint64_t digest = 0;
  const auto add = [&](uint32_t offset, uint64_t unit) {
    digest += piece_term(offset, kIgnoresPoison ? without_step_poison(unit) : unit);
  };
  const uint32_t vectors = vectors_in(piece.bytes, piece.live);
  for_each_vector(piece.live, vectors, [&](uint32_t offset, ulonglong2 vector) {
    add(offset, vector.x);
    add(offset + sizeof(uint64_t), vector.y);
  });
  for (uint32_t offset = vectors * kVectorBytes + threadIdx.x * sizeof(uint64_t); offset < piece.bytes;
       offset += kPieceThreads * sizeof(uint64_t))
    add(offset, unit_at(piece.live, piece.bytes, offset));
  for (int distance = kWarp / 2; distance > 0; distance /= 2) digest += __shfl_xor_sync(0xffffffff, digest, distance);
  if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp] = digest;
  __syncthreads();
  digest = 0;
  for (const uint64_t part : of_warps) digest += part;
  return digest;
}

template <bool kIgnoresPoison>
__global__ void __launch_bounds__(kPieceThreads) digest_pieces(const LivePiece* pieces, uint64_t* found) {
  const uint64_t digest = digest_in_block<kIgnoresPoison>(pieces[blockIdx.x]);
  if (threadIdx.x == 0) found[blockIdx.x] = digest;
}

/// The last pieces go first, since a kernel has mostly written them last and the L2 cache still has them.
__global__ void __launch_bounds__(kPieceThreads) check_pieces(DigestCheck check, uint32_t first) {
  const uint32_t index = first + gridDim.x - 1 - blockIdx.x;
  const LivePiece piece = check.pieces[index];
  const uint64_t expected = check.expected[index];
  const uint64_t digest = digest_in_block<false>(piece);
  if (digest == expected) return;
  bool is_first = false;
  if (threadIdx.x == 0) {
    atomicAdd(&check.trial_digests[check.progress->trials_done], mix(digest + index));
    is_first = atomicCAS(&check.log->piece, 0U, index + 1) == 0;
  }
  if (__syncthreads_or(is_first ? 1 : 0) == 0) return;
  for (const uint32_t offset : Share(threadIdx.x, piece.bytes)) check.log->contents[offset] = piece.live[offset];
}

Dimensions block_for_each(size_t pieces) { return {static_cast<uint32_t>(pieces), kPieceThreads}; }

}  // namespace

void enqueue_write(const RowWrite& write, cudaStream_t stream) {
  constexpr uint64_t kMostBlocks = 1 << 20;
  const uint64_t pieces_per_row = (write.bytes + kDigestedBytes - 1) / kDigestedBytes;
  const uint64_t pieces = write.rows * pieces_per_row;
  enqueue(write_rows, block_for_each(pieces < kMostBlocks ? pieces : kMostBlocks), stream, write, pieces_per_row);
}

void enqueue_copies(std::span<const PiecePair> pairs, Direction direction, cudaStream_t stream) {
  if (!pairs.empty()) enqueue(copy_pieces, block_for_each(pairs.size()), stream, pairs.data(), direction);
}

void enqueue_change_search(std::span<const PiecePair> pairs, ChangedBytes* found, cudaStream_t stream) {
  if (!pairs.empty()) enqueue(find_changes, block_for_each(pairs.size()), stream, pairs.data(), found);
}

void enqueue_digests(std::span<const LivePiece> pieces, bool ignores_poison, uint64_t* found, cudaStream_t stream) {
  if (pieces.empty()) return;
  enqueue(ignores_poison ? digest_pieces<true> : digest_pieces<false>, block_for_each(pieces.size()), stream,
          pieces.data(), found);
}

void enqueue_digest_check(const DigestCheck& check, uint32_t first, uint32_t count, cudaStream_t stream) {
  if (count > 0) enqueue(check_pieces, block_for_each(count), stream, check, first);
}

}  // namespace gpusoak
