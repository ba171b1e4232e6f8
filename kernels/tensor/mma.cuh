// Chains of mma.sync, with B in registers. A check supplies its instruction:
//
//   Register, Sum, kFormat, kPath             the types, and what the host needs
//   void mma(Sum* c, a[4], b[2])              16 x 8, with a depth of eight registers
#pragma once

#include "kernels/tensor/chain.cuh"

/// The 16 x 8 instruction for 32-bit sums; `kind` is their asm constraint.
#define GPUSOAK_MMA(suffix, kind, c, a, b)                                                         \
  asm volatile("mma.sync.aligned." suffix " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
               : kind((c)[0]), kind((c)[1]), kind((c)[2]), kind((c)[3])                            \
               : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "r"((b)[0]), "r"((b)[1]))

namespace gpusoak {

template <class Instruction>
class MmaEngine {
 public:
  using Register = typename Instruction::Register;
  using Sum = typename Instruction::Sum;
  /// As many as leave room in the registers.
  static constexpr uint32_t kColumns = 256 / sizeof(Register);
  static constexpr uint32_t kSums = kColumns / 2;

  static TensorUnit unit() { return {Instruction::kFormat, Instruction::kPath, kColumns}; }

  __device__ explicit MmaEngine(const ChainOperands& operands) {
#pragma unroll
    for (uint32_t i = 0; i < kChainSteps * kFragments * 2; ++i) {
      b_[i / 2][i % 2] = operands.b<Register>(i * kWarp + threadIdx.x % kWarp);
    }
  }

  __device__ void multiply(Sum (&sums)[kSums], const Register (&a)[kChainSteps][4], uint32_t /*passes*/,
                           DeviceTap& tap) const {
#pragma unroll
    for (uint32_t i = 0; i < kChainSteps * kFragments; ++i) {
      Sum* const fragment = &sums[i % kFragments * 4];
      Instruction::mma(fragment, a[i / kFragments], b_[i]);
      for (uint32_t j = 0; j < 4; ++j) fragment[j] = tap(fragment[j]);
    }
  }

 private:
  static constexpr uint32_t kFragments = kColumns / 8;

  Register b_[kChainSteps * kFragments][2];
};

constexpr BlockSizes kMmaBlocks{kWarp, kChainThreads, kWarp};

template <class Instruction>
__global__ void __launch_bounds__(kChainThreads) mma_kernel(Frame frame) {
  const Tile tile(frame);
  constexpr TensorFormat kFormat = Instruction::kFormat;
  const Chain chain = chain_of(frame.variant);
  const ChainOperands operands(kFormat, chain.numbers, frame.seed(), tile.number());
  const MmaEngine<Instruction> engine(operands);
  for (const uint32_t thread : Share(threadIdx.x, kChainThreads)) {
    tile.out()[thread] = chain_digest(engine, chain, operands, {frame.seed(), tile.number(), thread});
  }
}

/// Completes a kernel that has its name, summary, needs and load.
template <class Instruction>
Kernel mma_check(Kernel kernel) {
  const Entry entry = mma_kernel<Instruction>;
  kernel.forms = {{.code = Tiled{entry, kMmaBlocks}}};
  return chain_check(std::move(kernel), MmaEngine<Instruction>::unit(), 0);
}

}  // namespace gpusoak
