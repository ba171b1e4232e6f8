// The host's model of the tensor cores against the card, on operands chosen to be hard.
#include <fmt/format.h>

#include <cmath>
#include <future>

#include "tests/gpu/fixture.h"
#include "tests/gpu/tensor_probes.h"

namespace gpusoak {
namespace {

constexpr uint32_t kBlocks = 800;
constexpr uint32_t kSums = kProbeColumns / 2;

enum Hardship : uint32_t {
  kAnyScale,
  kSubnormalSums,
  kLargestValues,
  kCancellingTerms,
  kCancellingAccumulator,
  kHardships
};

struct Counts {
  uint64_t sums = 0;
  uint64_t wrong = 0;
  uint64_t subnormal_operands = 0;
  uint64_t largest_operands = 0;
  uint64_t subnormal_results = 0;
  uint64_t overflows = 0;
  uint64_t cancellations = 0;  ///< of at least ten bits
};

/// A block's operands, decoded.
struct Operands {
  Operands(const TensorFormat& format, const ProbeBlock& block) {
    std::array<uint64_t, 8> registers{};
    for (uint32_t row = 0; row < kProbeThreads / 2; ++row) {
      for (uint32_t i = 0; i < 8; ++i) registers[i] = block.a[row / 2 * 4 + i % 4][i / 4 * 2 + row % 2];
      rows.emplace_back(format, registers);
    }
    for (uint32_t column = 0; column < kProbeColumns; ++column) {
      for (uint32_t i = 0; i < 8; ++i) registers[i] = block.b[ChainOperands::b_index(column, i)];
      columns.emplace_back(format, registers);
    }
  }

  const Line& a(uint32_t thread, uint32_t sum) const { return rows[thread / 4 * 2 + sum / 2 % 2]; }
  const Line& b(uint32_t thread, uint32_t sum) const { return columns[sum / 4 * 8 + thread % 4 * 2 + sum % 2]; }

  std::vector<Line> rows;
  std::vector<Line> columns;
};

Word in_each_element(const TensorFormat& format, Word element) {
  Word word = 0;
  for (uint32_t i = 0; i < format.per_register(); ++i) word |= element << i * format.bits;
  return word;
}

Word largest_finite(const TensorFormat& format) {
  const Word mantissa = (1U << format.mantissa_bits) - (format.lacks_infinity() ? 2 : 1);
  return (format.last_finite_exponent() << format.mantissa_bits | mantissa)
         << (format.exponent_shift() - format.mantissa_bits);
}

/// Windows for A and B whose products are near 2^exponent, as far as the format reaches.
std::pair<Window, Window> windows_for(const TensorFormat& format, int exponent, Dice& dice) {
  const int last = format.last_finite_exponent();
  const Window a = random_window(dice.word(), 0, last, static_cast<int>(dice.below(std::min(6, format.exponent_bits))));
  const auto width_bits = static_cast<int>(dice.below(4));
  const int most = std::clamp(exponent + 2 * format.bias() - a.most(), (1 << width_bits) - 1, last);
  return {a, {most - (1 << width_bits) + 1, width_bits}};
}

void fill(const TensorUnit& unit, Hardship hardship, Dice& dice, ProbeBlock& block) {
  const TensorFormat& format = unit.format;
  int wanted = static_cast<int>(dice.below(250)) - 125;
  if (hardship == kSubnormalSums) wanted = -122 - static_cast<int>(dice.below(32));
  if (hardship == kLargestValues) wanted = 120 + static_cast<int>(dice.below(8));
  if (format.exponent_bits < 8 && hardship != kSubnormalSums && hardship != kLargestValues) wanted %= format.bias();
  const auto [a_window, b_window] = windows_for(format, wanted, dice);
  const Word signs = in_each_element(format, 1U << (format.bits - 1));
  const auto draw = [&](const Window& window) {
    if (dice.below(32) == 0) return Word{0};
    if (hardship == kLargestValues && window.most() == format.last_finite_exponent() && dice.below(4) == 0)
      return in_each_element(format, largest_finite(format)) | (dice.word() & signs);
    return Band(format, window, format.mantissa_bits).operand(dice.word());
  };
  for (auto& registers : block.a) std::ranges::generate(registers, [&, window = a_window] { return draw(window); });
  std::ranges::generate(block.b, [&, window = b_window] { return draw(window); });
  if (hardship == kCancellingTerms) {
    // The second half of each sum undoes the first, but for a last bit here and there.
    const Word last_bits = in_each_element(format, 1U << (format.exponent_shift() - format.mantissa_bits));
    for (auto& a : block.a) {
      for (uint32_t i = 0; i < 2; ++i) a[2 + i] = (a[i] ^ signs) & ~(dice.word() & dice.word() & last_bits);
    }
    for (uint32_t i = 0; i < std::size(block.b); ++i) block.b[i] = block.b[i & ~32U];
  }

  const Operands operands(format, block);
  int near = a_window.most() + b_window.most() - 2 * format.bias() + 127;
  // Narrow formats reach FP32's limits only through the accumulator.
  if (format.exponent_bits < 8 && hardship == kLargestValues && dice.below(2) == 0) near = 270;
  for (uint32_t i = 0; i < kProbeThreads * kSums; ++i) {
    const int exponent = std::clamp(near + static_cast<int>(dice.below(41)) - 24, 0, 254);
    Word start = (dice.word() & 0x807fffff) | exponent << 23;
    if (exponent == 254 && dice.below(4) == 0) start |= 0x007fffff;
    if (hardship == kCancellingAccumulator) {
      const auto products = static_cast<Word>(
          tensor_sum(format, unit.adder(90), operands.a(i / kSums, i % kSums), operands.b(i / kSums, i % kSums), 0));
      if (std::isfinite(bits_as<float>(products))) start = products ^ 0x80000000 ^ dice.below(8);
    }
    block.sums[i / kSums][i % kSums] = dice.below(4) == 0 ? 0 : start;
  }
}

void compare(const TensorProbe& probe, const ProbeBlock& before, const ProbeBlock& after, Counts& counts) {
  const TensorFormat& format = probe.unit.format;
  const Operands operands(format, before);
  const double least_normal = std::ldexp(1.0, 1 - format.bias());
  const double largest = Line(format, std::array<uint64_t, 8>{largest_finite(format)}).values[0];
  bool shown = false;
  for (uint32_t i = 0; i < kProbeThreads * kSums; ++i) {
    const Line& a = operands.a(i / kSums, i % kSums);
    const Line& b = operands.b(i / kSums, i % kSums);
    const Word start = before.sums[i / kSums][i % kSums];
    const Word actual = after.sums[i / kSums][i % kSums];
    const auto expected = static_cast<Word>(tensor_sum(format, probe.unit.adder(90), a, b, start));
    const auto result = bits_as<float>(actual);
    ++counts.sums;
    counts.subnormal_operands += a.values[0] != 0 && std::fabs(a.values[0]) < least_normal ? 1 : 0;
    counts.largest_operands += std::fabs(a.values[0]) == largest ? 1 : 0;
    counts.subnormal_results += std::fpclassify(result) == FP_SUBNORMAL ? 1 : 0;
    counts.overflows += std::isinf(result) ? 1 : 0;
    counts.cancellations += std::fabs(result) < 0x1p-10 * std::fabs(a.values[0] * b.values[0]) ? 1 : 0;
    if (actual == expected) continue;
    ++counts.wrong;
    if (shown) continue;
    shown = true;
    fmt::print("{}: card {:08x}, model {:08x}, from {:08x} + [{:a}] . [{:a}]\n", probe.name, actual, expected, start,
               fmt::join(std::span(a.values).first(format.depth()), " "),
               fmt::join(std::span(b.values).first(format.depth()), " "));
  }
}

Counts compare_with_model(const TensorProbe& probe, uint64_t seed) {
  Dice dice(seed);
  std::vector<ProbeBlock> before(kBlocks);
  for (uint32_t i = 0; i < kBlocks; ++i) fill(probe.unit, static_cast<Hardship>(i % kHardships), dice, before[i]);
  std::vector<ProbeBlock> after(kBlocks);
  const auto blocks = device_array<ProbeBlock>(kBlocks);
  GPUSOAK_CUDA(cudaMemcpy(blocks.get(), before.data(), kBlocks * sizeof(ProbeBlock), cudaMemcpyHostToDevice));
  enqueue(probe.entry, {kBlocks, kProbeThreads, sizeof(ProbeBlock::b)}, nullptr, blocks.get());
  GPUSOAK_CUDA(cudaMemcpy(after.data(), blocks.get(), kBlocks * sizeof(ProbeBlock), cudaMemcpyDeviceToHost));
  Counts counts;
  for (uint32_t i = 0; i < kBlocks; ++i) compare(probe, before[i], after[i], counts);
  return counts;
}

using TensorModel = OnGpu;

TEST_F(TensorModel, PredictsEveryBitOfAHundredMillionSums) {
  if (device().card().architecture != 90) GTEST_SKIP() << "the model is of Hopper";
  const std::vector<TensorProbe> probes = tensor_probes();
  std::vector<std::future<Counts>> runs;
  runs.reserve(probes.size());
  for (const TensorProbe& probe : probes)
    runs.push_back(std::async(std::launch::async, compare_with_model, probe, runs.size()));
  uint64_t sums = 0;
  for (size_t i = 0; i < probes.size(); ++i) {
    SCOPED_TRACE(probes[i].name);
    const Counts counts = runs[i].get();
    fmt::print(
        "{}: {} of {} differ; {} subnormal and {} largest operands, {} subnormal results, {} overflows, {} "
        "cancellations\n",
        probes[i].name, counts.wrong, counts.sums, counts.subnormal_operands, counts.largest_operands,
        counts.subnormal_results, counts.overflows, counts.cancellations);
    EXPECT_EQ(counts.wrong, 0);
    EXPECT_GT(std::min({counts.subnormal_operands, counts.largest_operands, counts.cancellations}), 1000);
    if (probes[i].unit.format.exponent_bits == 8) {
      EXPECT_GT(std::min(counts.subnormal_results, counts.overflows), 1000);
    }
    sums += counts.sums;
  }
  EXPECT_GE(sums, 100'000'000);
}

}  // namespace
}  // namespace gpusoak
