// What runs before and beside a capsule's own kernels.
#pragma once

#include "capsules/player/player.h"
#include "kernels/device/cuda_card.h"

namespace gpusoak {

void load_disturbances(const Card& card);
/// Fills shared memory, and has the conditions' stress run beside `enqueue_work`, or keeps other blocks off a random
/// part of the SMs for a moment. The board's salt and trial choose those.
void enqueue_disturbed(const CudaCard& gpu, const SideStream& side, const Conditions& conditions,
                       const std::function<void()>& enqueue_work);

}  // namespace gpusoak
