// The host's own look at tiles: comparing a saved one, computing disputed words, and counting votes.
#pragma once

#include "daemon/ledger/incident.h"
#include "kernels/device/device.h"

namespace gpusoak {

/// Why a suspicion is dismissed, in a batch or in the walk.
constexpr const char* kUnsureHost = "the host got two different results for one trial";
constexpr const char* kOutvotedOnce = "an SM was outvoted by the others, but not again on replay";

/// Of a batch's counts by SM, the SMs that have any.
std::vector<uint32_t> sms_with_any(std::span<const uint32_t> counts);

/// Nothing if the tile is right. With `bounds_only`, a word is wrong only if it is outside the kernel's error bounds.
std::optional<Mismatch> compare_on_host(const Job& job, const WrongTile& tile, std::span<const Word> expected,
                                        bool bounds_only = false);

/// Whether a tile of a check in which SMs vote has a word outside the error bounds of the host's reference. No vote is
/// needed to call that wrong.
bool is_beyond_bounds(const Job& job, const WrongTile& tile, std::span<const Word> reference);

/// The part of a golden that this tile should equal.
std::span<const Word> tile_in(std::span<const Word> golden, const WrongTile& tile);

struct Winner : WrongTile {
  bool has_majority = false;  ///< over half of the SMs that computed the tile gave this copy, and more than one
};

/// For each tile, the copy that most SMs gave in this trial. An SM has one vote per distinct copy.
std::vector<Winner> elect(const Job& job, const Sample& sample);

/// The majority's tile with the host's own words, at least at the first few places where `dissent` differs from it.
/// `trial` is the job that repeats that trial.
std::vector<Word> settle_dispute(const Job& trial, const WrongTile& dissent);

/// Computes at least a few words of a fresh tile that the SMs agreed on. The trial's seed chooses them, so a replay
/// looks at the same ones. Where SMs vote, only the error bounds are checked.
std::optional<Mismatch> audit(const Job& trial, std::span<const Word> agreed);

}  // namespace gpusoak
