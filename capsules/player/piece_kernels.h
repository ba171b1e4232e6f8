// The kernels that copy, digest and compare a step's memory, with a block for each piece.
#pragma once

#include <span>

#include "capsules/format/capsule.h"
#include "capsules/player/comparison.h"
#include "kernels/device/steps.h"

namespace gpusoak {

struct LivePiece {
  uint8_t* live;
  uint64_t bytes;
};

/// With the same bytes elsewhere.
struct PiecePair {
  uint8_t* live;
  uint8_t* kept;
  uint64_t bytes;
};

/// Offsets within a piece. `end` is 0 if nothing in it has changed.
struct ChangedBytes {
  uint32_t first;
  uint32_t end;
};

struct WrongPieceLog {
  uint32_t piece;  ///< counted from 1
  uint8_t contents[kDigestedBytes];
};

struct DigestCheck {
  const LivePiece* pieces = nullptr;  ///< of the whole step, as are the expected digests
  const uint64_t* expected = nullptr;
  const Progress* progress = nullptr;
  unsigned long long* trial_digests = nullptr;
  WrongPieceLog* log = nullptr;
};

/// Rows of bytes that are copied or, with no source, filled with a pattern of four bytes.
struct RowWrite {
  uint8_t* to = nullptr;
  const uint8_t* from = nullptr;
  uint64_t bytes = 0;
  uint64_t rows = 1;
  uint64_t to_pitch = 0;
  uint64_t from_pitch = 0;
  Word pattern = 0;
};

enum class Direction { to_live, to_kept };

/// A capsule's memory is reserved in many parts, and the driver's own copies aren't promised to span those.
void enqueue_write(const RowWrite& write, cudaStream_t stream);
void enqueue_copies(std::span<const PiecePair> pairs, Direction direction, cudaStream_t stream);
void enqueue_change_search(std::span<const PiecePair> pairs, ChangedBytes* found, cudaStream_t stream);
void enqueue_digests(std::span<const LivePiece> pieces, bool ignores_poison, uint64_t* found, cudaStream_t stream);
/// Of `count` pieces from `first` on. The batch's first wrong one is saved.
void enqueue_digest_check(const DigestCheck& check, uint32_t first, uint32_t count, cudaStream_t stream);

}  // namespace gpusoak
