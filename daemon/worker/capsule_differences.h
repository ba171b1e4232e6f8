// What the differences in a capsule's first wrong trial mean. `playback` must have such a trial.
#pragma once

#include "capsules/player/player.h"
#include "daemon/protocol/capsule_messages.h"

namespace gpusoak {

std::vector<BufferDifference> describe_differences(const Recording& recording, const Playback& playback);
/// Nothing if the host finds all that the device flagged to be right.
std::optional<Mismatch> confirm_mismatch(const Recording& recording, const Playback& playback);
/// Whether each buffer's differences are, in one floating-point format, as small as another order of summation makes.
bool differs_only_by_rounding(const Recording& recording, const Playback& playback);

}  // namespace gpusoak
