// The model of the tensor cores, and the operands that the tensor checks draw. tests/gpu holds the model against a
// card.
#include <bit>
#include <cmath>
#include <set>

#include "kernels/tensor/chain.h"
#include "tests/unit/support.h"

namespace gpusoak {
namespace {

/// Values that BF16 holds.
Line bf16_line(const std::vector<float>& values) {
  std::array<uint64_t, 8> registers{};
  for (size_t k = 0; k < values.size(); ++k) registers[k / 2] |= bits_as<Word>(values[k]) >> 16 << k % 2 * 16;
  return {kTensorBf16, registers};
}

float sum_of(float start, const std::vector<float>& terms, const Adder& adder = {}) {
  const Line ones = bf16_line(std::vector<float>(16, 1));
  return bits_as<float>(
      static_cast<Word>(tensor_sum(kTensorBf16, adder, bf16_line(terms), ones, bits_as<Word>(start))));
}

TEST(TensorSum, CutsEachTermAndThenTheSumTowardZero) {
  EXPECT_EQ(sum_of(1, std::vector<float>(4, 0x1p-25F)), 1 + 0x1p-23F);
  EXPECT_EQ(sum_of(1, std::vector<float>(16, 0x1p-26F)), 1);
  EXPECT_EQ(sum_of(1, std::vector<float>(3, 0x1p-25F)), 1);
  EXPECT_EQ(sum_of(-1, std::vector<float>(3, -0x1p-25F)), -1);
  EXPECT_EQ(sum_of(0x1p-30F, {1, -1}), 0);
  EXPECT_EQ(sum_of(1, {0x1p-13F, 0x1p-14F, 0x1p-14F}, adder_of(90, TensorPath::wgmma, kTensorE4m3)), 1 + 0x1p-13F);
}

TEST(TensorSum, AmpereAndAdaKeepOneBitLessAndCutAfterEightProducts) {
  std::vector<float> across_steps(16);
  across_steps[7] = across_steps[8] = 0x1p-24F;
  for (const int architecture : {75, 80, 86, 89, 90, 100, 120}) {
    const Adder adder = adder_of(architecture, TensorPath::mma, kTensorBf16);
    const float expected = architecture >= 90 ? 1 + 0x1p-23F : 1;
    EXPECT_EQ(sum_of(1, std::vector<float>(4, 0x1p-25F), adder), expected) << architecture;
    EXPECT_EQ(sum_of(1, across_steps, adder), expected) << architecture;
    EXPECT_EQ(sum_of(1, {0x1p-24F, 0x1p-24F}, adder), 1 + 0x1p-23F) << architecture;
    EXPECT_EQ(is_model_proven(architecture), architecture == 90);
  }
}

TEST(TensorChecks, HaveAGoldenOfTheirOwnForEachArchitecture) {
  for (const char* name : {"mma_bf16", "mma_fp16", "mma_tf32", "mma_fp8", "attention"}) {
    const Kernel& kernel = *find_kernel(name);
    const auto modelled = std::ranges::find_if(kernel.variants, &Variant::is_modelled) - kernel.variants.begin();
    const auto golden = [&](uint32_t architecture) {
      return compute_golden(kernel, {7, static_cast<uint32_t>(modelled), architecture});
    };
    EXPECT_EQ(kernel.extent, Extent::architecture);
    EXPECT_NE(golden(89), golden(90)) << name;
  }
}

TEST(TensorSum, ReachesBothEndsOfFp32) {
  EXPECT_EQ(sum_of(0x1p-149F, {0x1p-133F}), 0x1p-149F + 0x1p-133F);
  EXPECT_EQ(sum_of(0x1p127F, {0x1p126F}), 0x1.8p127F);
  EXPECT_TRUE(std::isinf(sum_of(0x1p127F, {0x1p127F})));
}

constexpr TensorFormat kFloatFormats[] = {kTensorFp16, kTensorBf16, kTensorTf32, kTensorE4m3, kTensorE5m2, kTensorFp64};

TEST(TensorOperands, TakeEveryFiniteExponentAndEveryMantissaBit) {
  for (const TensorFormat& format : kFloatFormats) {
    std::set<uint64_t> exponents;
    uint64_t mantissas = 0;
    Dice dice(1);
    for (uint64_t seed = 0; seed < 50'000; ++seed) {
      const ChainOperands operands(format, Numbers::real, seed, 0);
      const uint64_t element = operands.band(operands.a_window(0)).operand(dice.wide());
      exponents.insert(element >> format.exponent_shift() & ((1U << format.exponent_bits) - 1));
      mantissas |= element & ((uint64_t{1} << format.exponent_shift()) - 1);
      ASSERT_FALSE(format.lacks_infinity() && (element & 0x7f) == 0x7f);
    }
    EXPECT_EQ(exponents.size(), format.last_finite_exponent() + 1);
    EXPECT_EQ(*exponents.rbegin(), format.last_finite_exponent());
    EXPECT_EQ(std::popcount(mantissas), format.mantissa_bits);
  }
}

TEST(TensorOperands, GiveFiniteSumsFromTheSubnormalsUp) {
  std::set<int> exponents;
  FaultTap no_fault;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    HostChain({kTensorBf16, TensorPath::mma, 8}, {}, {Numbers::real, 16, 8}, seed, 0)
        .run(0, no_fault, [&](HostChain::Sums sums) {
          for (const uint64_t sum : sums) exponents.insert(static_cast<int>(sum >> 23 & 0xff));
        });
  }
  EXPECT_EQ(*exponents.begin(), 0);
  EXPECT_GT(*exponents.rbegin(), 240);
  EXPECT_LT(*exponents.rbegin(), 255);
}

TEST(TensorOperands, TheExactOnesGiveTheSameSumsWithAnyAdder) {
  for (const TensorFormat& format : {kTensorFp16, kTensorBf16, kTensorTf32, kTensorE4m3}) {
    const Adder narrowest = format.bits == 8 ? Adder{12, 12, 2} : Adder{22, 22, 2};
    for (uint64_t seed = 0; seed < 20; ++seed) {
      EXPECT_EQ(HostChain({format, TensorPath::mma, 64}, {}, chain_of(kExactChain), seed, 0).digest(0),
                HostChain({format, TensorPath::mma, 64}, narrowest, chain_of(kExactChain), seed, 0).digest(0));
    }
  }
}

}  // namespace
}  // namespace gpusoak
