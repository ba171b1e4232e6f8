// What the differences in a capsule's first wrong trial mean. `playback` must have such a trial.
#pragma once

#include "capsules/player/player.h"
#include "daemon/protocol/capsule_messages.h"

namespace gpusoak {

std::vector<BufferDifference> describe_differences(const Recording& recording, const Playback& playback);
/// Nothing if the host finds all that the device flagged to be right.
std::optional<Mismatch> confirm_mismatch(const Recording& recording, const Playback& playback);
/// That of the buffer which is least like the recording. A step's digests can't tell.
Likeness likeness_of(const Recording& recording, const Playback& playback);
NodeName node_name(const Capsule& step, uint32_t node);

}  // namespace gpusoak
