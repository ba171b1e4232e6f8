// The device's side of the tensor checks. chain.h says what they compute. An engine supplies:
//
//   Register, Sum, kSums                      the types, and the number of a thread's sums
//   void multiply(sums, a, passes, tap)       a group of instructions, one for each part of B in each pass
#pragma once

#include "kernels/core/tile.cuh"
#include "kernels/tensor/chain.h"

namespace gpusoak {

/// Calls `after_round` with the thread's sums.
template <class Engine, class AfterRound>
__device__ inline void run_chain(const Engine& engine, const Chain& chain, const ChainOperands& operands,
                                 OperandStream stream, AfterRound after_round) {
  using Register = typename Engine::Register;
  DeviceTap tap;
#pragma unroll 1
  for (uint32_t round = 0; round < chain.rounds; ++round) {
    // Zeroed here and not by a condition in the loop below, where ptxas 13.0 drops half of the FP64 sums.
    typename Engine::Sum sums[Engine::kSums] = {};
    const Window window = operands.a_window(round);
    const Band later = operands.later_band(window);
    Band band = operands.band(window);
#pragma unroll 1
    for (uint32_t group = 0; group < chain.groups; ++group) {
      Register a[kChainSteps][4];
#pragma unroll
      for (uint32_t i = 0; i < kChainSteps * 4; ++i) a[i / 4][i % 4] = band.operand(stream.next<Register>());
      engine.multiply(sums, a, chain.passes, tap);
      band = later;
    }
    after_round(sums);
  }
}

template <class Engine>
__device__ inline Word chain_digest(const Engine& engine, const Chain& chain, const ChainOperands& operands,
                                    const OperandStream& stream) {
  Word digest = 0;
  run_chain(engine, chain, operands, stream,
            [&](const auto& sums) { digest = digest_sums(digest, sums, Engine::kSums); });
  return digest;
}

}  // namespace gpusoak
