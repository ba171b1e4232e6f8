// Chains of Hopper's wgmma, 64 x 256 at a time with B in shared memory. As in production kernels, one warp group brings
// the data in and hands its registers to the others, which multiply. A check supplies its instruction:
//
//   Sum, kFormat                               the type, and what the host needs
//   void wgmma(sums, a[4], b)                  `b` is a matrix descriptor
#pragma once

#include "kernels/core/build.h"
#include "kernels/tensor/chain.cuh"

// clang-format off
#define GPUSOAK_WGMMA_SUMS \
  "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19," \
  "%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39," \
  "%40,%41,%42,%43,%44,%45,%46,%47,%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59," \
  "%60,%61,%62,%63,%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79," \
  "%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95,%96,%97,%98,%99," \
  "%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111,%112,%113,%114,%115,%116,%117,%118,%119," \
  "%120,%121,%122,%123,%124,%125,%126,%127"
// clang-format on
#define GPUSOAK_4(kind, c, i) kind((c)[i]), kind((c)[(i) + 1]), kind((c)[(i) + 2]), kind((c)[(i) + 3])
#define GPUSOAK_16(kind, c, i) \
  GPUSOAK_4(kind, c, i), GPUSOAK_4(kind, c, (i) + 4), GPUSOAK_4(kind, c, (i) + 8), GPUSOAK_4(kind, c, (i) + 12)
#define GPUSOAK_64(kind, c, i) \
  GPUSOAK_16(kind, c, i), GPUSOAK_16(kind, c, (i) + 16), GPUSOAK_16(kind, c, (i) + 32), GPUSOAK_16(kind, c, (i) + 48)

/// `types` is the depth and the types, `options` what they want after the last operand, and `kind` the sums'
/// constraint.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define GPUSOAK_WGMMA(types, options, kind, c, a, b)                                \
  asm volatile("wgmma.mma_async.sync.aligned.m64n256" types " {" GPUSOAK_WGMMA_SUMS \
               "}, {%128,%129,%130,%131}, %132, 1" options ";"                      \
               : GPUSOAK_64(kind, c, 0), GPUSOAK_64(kind, c, 64)                    \
               : "r"((a)[0]), "r"((a)[1]), "r"((a)[2]), "r"((a)[3]), "l"(b))
#define GPUSOAK_ON_HOPPER(...) asm volatile(__VA_ARGS__)
#else
#define GPUSOAK_WGMMA(types, options, kind, c, a, b) (void)(c), (void)(a), (void)(b)
#define GPUSOAK_ON_HOPPER(...)
#endif

namespace gpusoak {

constexpr uint32_t kWarpGroup = 4 * kWarp;
constexpr uint32_t kWgmmaColumns = 256;
constexpr uint32_t kWgmmaSums = kWgmmaColumns / 2;
/// One part of B.
constexpr uint32_t kWgmmaPartWords = 8 * kWgmmaColumns;

/// Beside the walk over instructions, the warps that multiply get few turns, and each has to start much work.
constexpr uint32_t kWgmmaPasses = 4;

/// B without swizzling: the two halves of a column are 128 bytes apart, and groups of eight columns 256.
__device__ inline uint64_t b_descriptor(const Word* part) {
  return (shared_address(part) & 0x3ffff) >> 4 | uint64_t{128 >> 4} << 16 | uint64_t{256 >> 4} << 32;
}

/// Keeps the compiler from moving work on a register across an asynchronous instruction.
__device__ inline void pin([[maybe_unused]] float& value) { GPUSOAK_ON_HOPPER("" : "+f"(value)::"memory"); }
template <class Integer>
__device__ inline void pin([[maybe_unused]] Integer& value) {
  GPUSOAK_ON_HOPPER("" : "+r"(value)::"memory");
}

__device__ inline void begin_wgmmas() { GPUSOAK_ON_HOPPER("wgmma.fence.sync.aligned;" ::: "memory"); }

template <class Sum>
__device__ inline void finish_wgmmas(Sum (&sums)[kWgmmaSums]) {
  GPUSOAK_ON_HOPPER("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
  for (uint32_t i = 0; i < kWgmmaSums; ++i) pin(sums[i]);
}

/// Orders this thread's stores to shared memory before the tensor cores' reads.
__device__ inline void publish_b() { GPUSOAK_ON_HOPPER("fence.proxy.async.shared::cta;" ::: "memory"); }

template <class Instruction>
struct WgmmaEngine {
  using Register = Word;
  using Sum = typename Instruction::Sum;
  static constexpr uint32_t kSums = kWgmmaSums;
  /// A tap that does something has to wait for each instruction.
  static constexpr bool kTapped = !std::is_same_v<DeviceTap, NoTap>;

  static TensorUnit unit() { return {Instruction::kFormat, TensorPath::wgmma, kWgmmaColumns, kWgmmaPasses}; }

  __device__ void multiply(Sum (&sums)[kSums], Word (&a)[kChainSteps][4], uint32_t passes, DeviceTap& tap) const {
#pragma unroll
    for (uint32_t i = 0; i < kChainSteps * 4; ++i) pin(a[i / 4][i % 4]);
#pragma unroll
    for (uint32_t i = 0; i < kSums; ++i) pin(sums[i]);
    if constexpr (!kTapped) {
      if (passes == kWgmmaPasses) return run_passes<kWgmmaPasses>(sums, a, 0, tap);
    }
#pragma unroll 1
    for (uint32_t pass = 0; pass < passes; ++pass) run_passes<1>(sums, a, pass, tap);
  }

  template <uint32_t kPasses>
  __device__ static void run_passes(Sum (&sums)[kSums], Word (&a)[kChainSteps][4], uint32_t first_pass,
                                    DeviceTap& tap) {
    const uint64_t first_part = b_descriptor(shared_array<Word>());
#pragma unroll
    for (uint32_t step = 0; step < kPasses * kChainSteps; ++step) {
      if (step == 0 || kTapped) begin_wgmmas();
      // A descriptor counts in 16 bytes.
      const uint64_t b = first_part + (step + first_pass + step / kChainSteps) % kChainSteps * kWgmmaPartWords / 4;
      Instruction::wgmma(sums, a[step % kChainSteps], b);
      if (step + 1 < kPasses * kChainSteps && !kTapped) continue;
      finish_wgmmas(sums);
#pragma unroll
      for (uint32_t i = 0; i < kSums; ++i) {
        sums[i] = tap(sums[i]);
        if constexpr (kTapped) pin(sums[i]);
      }
    }
  }
};

template <class Instruction>
__device__ inline void wgmma_tile(const Frame& frame) {
  const Tile tile(frame);
  constexpr TensorFormat kFormat = Instruction::kFormat;
  const Chain chain = chain_of(frame.variant, kWgmmaPasses);
  const ChainOperands operands(kFormat, chain.numbers, frame.seed(), tile.number());
  const uint32_t multipliers = blockDim.x - kWarpGroup;
  // Through a shuffle, so that the compiler knows that a warp takes one branch.
  if (__shfl_sync(0xffffffff, threadIdx.x, 0) >= multipliers) {
    GPUSOAK_ON_HOPPER("setmaxnreg.dec.sync.aligned.u32 40;");
    for (uint32_t i = threadIdx.x - multipliers; i < kChainSteps * kWgmmaPartWords; i += kWarpGroup) {
      shared_array<Word>()[i] = operands.b<Word>(i);
    }
    publish_b();
    GPUSOAK_ON_HOPPER("bar.arrive 1, %0;" ::"r"(blockDim.x) : "memory");
  } else {
    GPUSOAK_ON_HOPPER("setmaxnreg.inc.sync.aligned.u32 216;");
    GPUSOAK_ON_HOPPER("bar.sync 1, %0;" ::"r"(blockDim.x) : "memory");
#pragma unroll 1
    for (uint32_t first = 0; first < kChainThreads; first += multipliers) {
      const uint32_t thread = first + threadIdx.x;
      tile.out()[thread] =
          chain_digest(WgmmaEngine<Instruction>(), chain, operands, {frame.seed(), tile.number(), thread});
    }
  }
}

/// These bounds give each thread 168 registers at the start, which is what the two setmaxnreg count on.
template <class Instruction, class Second>
__global__ void __launch_bounds__(kChainThreads + kWarpGroup, 1) wgmma_kernel([[maybe_unused]] Frame frame) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  if (std::is_same_v<Instruction, Second> || frame.variant < kChainVariants) {
    wgmma_tile<Instruction>(frame);
  } else {
    wgmma_tile<Second>(frame);
  }
#endif
}

/// Completes a kernel that has its name and summary. A second instruction gets variants with the suffix.
template <class Instruction, class Second = Instruction>
Kernel wgmma_check(Kernel kernel, const std::string& suffix = "") {
  const Entry entry = wgmma_kernel<Instruction, Second>;
  kernel.forms = {{.code = Tiled{entry, {2 * kWarpGroup, kChainThreads + kWarpGroup, kWarpGroup}}}};
  kernel.needs = {.least_architecture = 90, .most_architecture = 90, .missing = [](int /*architecture*/) {
                    return has_sm_90a_code() ? "" : "a build of gpusoak for sm_90a";
                  }};
  kernel.load = {.heat = Heat::power_limit};
  // In INT8 and TF32, the two together stay below the power limit.
  if (!Instruction::kFormat.is_integer() && Instruction::kFormat.bits <= 16)
    kernel.load.beside_walk = BesideWalk{.block = 2 * kWarpGroup, .legs_at_once = 4, .adds_traffic = true};
  std::optional<SecondUnit> second;
  if (!std::is_same_v<Instruction, Second>) second = {WgmmaEngine<Second>::unit(), suffix};
  return chain_check(std::move(kernel), WgmmaEngine<Instruction>::unit(), kChainSteps * kWgmmaPartWords * sizeof(Word),
                     second);
}

}  // namespace gpusoak
