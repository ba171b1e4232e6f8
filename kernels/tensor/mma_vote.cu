// Tiles with every mantissa bit whose sums are written out and not digested, so the host can bound their error on any
// card. SMs vote on the bits. Where the host's model of the tensor cores doesn't hold, this is the one check that would
// see a large error in real numbers that every SM shares.
#include "kernels/tensor/mma_instructions.cuh"

namespace gpusoak::checks::mma_vote {
namespace {

constexpr uint32_t kSums = MmaEngine<MmaFp16>::kSums;
constexpr uint32_t kGroups = 4;

template <class Instruction>
__device__ void write_sums(const Frame& frame) {
  const Tile tile(frame);
  constexpr TensorFormat kFormat = Instruction::kFormat;
  const ChainOperands operands(kFormat, Numbers::near_one, frame.seed(), tile.number());
  const MmaEngine<Instruction> engine(operands);
  for (const uint32_t thread : Share(threadIdx.x, kChainThreads)) {
    run_chain(engine, {Numbers::near_one, 1, kGroups}, operands, {frame.seed(), tile.number(), thread},
              [&](const float(&sums)[kSums]) {
#pragma unroll
                for (uint32_t i = 0; i < kSums; ++i) put(tile.out(), i * kChainThreads + thread, sums[i]);
              });
  }
}

__global__ void __launch_bounds__(kChainThreads) mma_vote(Frame frame) {
  if (frame.variant == 0) write_sums<MmaFp16>(frame);
  if (frame.variant == 1) write_sums<MmaBf16>(frame);
  if (frame.variant == 2) write_sums<MmaTf32>(frame);
}

TensorUnit unit_of(uint32_t variant) {
  const TensorUnit units[] = {MmaEngine<MmaFp16>::unit(), MmaEngine<MmaBf16>::unit(), MmaEngine<MmaTf32>::unit()};
  return units[variant];
}

bool planted_fault_shows(uint64_t seed, uint32_t variant) {
  return chain_fault_shows(unit_of(variant), {Numbers::near_one, 1, kGroups}, seed);
}

void reference(const Problem& problem, uint32_t tile, std::span<Word> out) {
  // It only bounds the error, so any card's adder will do.
  const HostChain chain(unit_of(problem.variant), Adder(), {Numbers::near_one, 1, kGroups}, problem.seed, tile);
  FaultTap no_fault;
  for (uint32_t thread = 0; thread < kChainThreads; ++thread) {
    chain.run(thread, no_fault, [&](HostChain::Sums sums) {
      for (uint32_t i = 0; i < kSums; ++i) out[i * kChainThreads + thread] = static_cast<Word>(sums[i]);
    });
  }
}

Shape shape(const Problem& /*problem*/) {
  constexpr uint32_t kWords = kSums * kChainThreads;
  return {.tile_words = kWords, .tiles = 5, .results_per_slot = kWords * kGroups * kChainSteps};
}

/// A sum has at most 272 additions and stays below 2^10. Truncating each to 23 bits loses less than 2^-4 in all.
bool within_bounds(uint32_t /*offset*/, Word reference, Word actual) {
  return std::fabs(bits_as<float>(actual) - bits_as<float>(reference)) <= 0x1p-4F;
}

const Registration registration({
    .name = "mma_vote",
    .summary = "full-mantissa FP16, BF16 and TF32 tiles on the tensor cores; SMs vote",
    .forms = {{.code = Tiled{.entry = mma_vote, .blocks = kMmaBlocks}}},
    .variants = {{"fp16", SmsVote{within_bounds}}, {"bf16", SmsVote{within_bounds}}, {"tf32", SmsVote{within_bounds}}},
    .shape = shape,
    .reference = reference,
    .needs = {.least_architecture = 80},
    .tensor_use = TensorUse::by_mma,
    .planted_fault_shows = planted_fault_shows,
});

}  // namespace
}  // namespace gpusoak::checks::mma_vote
