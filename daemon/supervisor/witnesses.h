// What a card's other checks, and the node's other cards, have shown by themselves that bears on a suspicion.
#pragma once

#include "daemon/ledger/blame.h"
#include "daemon/supervisor/capsule_folder.h"
#include "daemon/supervisor/gpu.h"

namespace gpusoak {

OwnChecks own_checks_of(const Gpu& gpu, const Library& library, uint64_t run);
CapsuleWitnesses witnesses_of(const Gpu& accused, const CapsuleInfo& info, const Gpus& gpus);
/// As CaseFacts::fellows describes them.
std::vector<const Gpu*> fellows_of(const Gpu& gpu, const Suspected& suspicion, const Gpus& gpus);

}  // namespace gpusoak
