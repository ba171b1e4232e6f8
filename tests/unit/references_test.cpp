// The host references, against what is known without a GPU.
#include <cmath>
#include <map>
#include <set>

#include "kernels/gemm/block_scaled.h"
#include "kernels/gemm/twice.h"
#include "tests/unit/support.h"

namespace gpusoak {
namespace {

TEST(References, DependOnTheSeedAndTheTileAndNothingElse) {
  for (const Kernel& kernel : all_kernels()) {
    SCOPED_TRACE(kernel.name);
    Job job = full_waves(PaperDevice(), kernel, kernel.forms.front(), 0, 1);
    const std::vector<Word> golden = compute_golden(kernel, job.problem);
    EXPECT_EQ(golden, compute_golden(kernel, job.problem));
    EXPECT_EQ(std::ranges::count(golden, kPoison), 0);

    std::set<std::vector<Word>> tiles;
    for (auto tile = golden.begin(); tile != golden.end(); tile += job.shape().tile_words)
      tiles.emplace(tile, tile + job.shape().tile_words);
    EXPECT_EQ(tiles.size(), job.shape().tiles);
    job.problem.seed = 0x123456789;
    EXPECT_NE(golden, compute_golden(kernel, job.problem));
  }
}

TEST(References, AGemmsChecksumIsThatOfTheFullProduct) {
  const Gemm gemm{.m = 130, .n = 257, .k = 50, .limit = 200};
  const GemmOperand a(gemm, 7, GemmOperand::kA);
  const GemmOperand b(gemm, 7, GemmOperand::kB);
  std::vector<Word> expected(gemm_shape(gemm).tile_words);
  for (uint32_t row = 0; row < gemm.m; ++row) {
    for (uint32_t column = 0; column < gemm.n; ++column) {
      int element = 0;
      for (uint32_t k = 0; k < gemm.k; ++k) element += a.value(row, k) * b.value(column, k);
      expected[size_t{2} * (column / kGemmPatch * 2 + row / kGemmPatch)] +=
          static_cast<Word>(element) * a.weight(row) * b.weight(column);
    }
  }
  std::vector<Word> golden(expected.size());
  gemm_reference(gemm, 7, golden);
  EXPECT_EQ(golden, expected);
}

TEST(References, GemmSumsFitAnFp32Accumulator) {
  for (const GemmType type : {GemmType::bf16, GemmType::fp16, GemmType::tf32, GemmType::fp32, GemmType::fp8}) {
    for (uint32_t variant = 0; variant < find_kernel("gemm_bf16")->variants.size(); ++variant) {
      const Gemm gemm = gemm_for(type, variant);
      EXPECT_GT(gemm.limit, 1);
      EXPECT_LT(uint64_t{gemm.k} * gemm.limit * gemm.limit, 1 << 24);
    }
  }
}

double from_e4m3(uint8_t bits) {
  const int field = bits >> 3 & 15;
  EXPECT_NE(bits & 0x7f, 0x7f) << "that is no number";
  return (bits < 128 ? 1 : -1) * std::ldexp((bits & 7) + (field > 0 ? 8 : 0), std::max(field, 1) - 10);
}

/// By line and block, as cuBLAS's manual reads them from memory.
std::vector<double> scales_in(const std::vector<uint8_t>& memory, const Gemm& gemm, uint32_t blocks) {
  std::vector<double> scales(size_t{gemm.m} * blocks);
  for (size_t place = 0; place < scales.size(); ++place) {
    if (gemm.scales == BlockScales::fp32_per_128) {
      float scale = 0;
      std::memcpy(&scale, &memory[4 * place], sizeof scale);
      scales[place % gemm.m * blocks + place / gemm.m] = scale;
      continue;
    }
    const size_t tile = place / 512;
    const size_t line = tile / (blocks / 4) * 128 + place % 16 / 4 * 32 + place % 512 / 16;
    scales[line * blocks + tile % (blocks / 4) * 4 + place % 4] =
        gemm.type == GemmType::fp4 ? from_e4m3(memory[place]) : std::ldexp(1, memory[place] - 127);
  }
  return scales;
}

TEST(References, AnElementTimesItsBlocksScaleIsWhatTheGoldenMultiplies) {
  constexpr double kFp4[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6};
  for (const Gemm& gemm : {gemm_for(GemmType::fp4, 1), gemm_for(GemmType::mxfp8, 1), gemm_for(GemmType::fp8, 11)}) {
    const BlockScaledOperand stored(gemm, 7, GemmOperand::kA);
    const GemmOperand meant(gemm, 7, GemmOperand::kA);
    const GemmLayout layout(gemm);
    ASSERT_GE(layout.b - layout.a, uint64_t{gemm.m} * stored.line_bytes());
    std::vector<uint8_t> memory(layout.b_scales - layout.a_scales);
    for (uint32_t i = 0; i < gemm.m * stored.blocks(); ++i) stored.write_scale(i % gemm.m, i / gemm.m, memory.data());
    const std::vector<double> scales = scales_in(memory, gemm, stored.blocks());
    EXPECT_GT(std::set(scales.begin(), scales.begin() + stored.blocks()).size(), 2);
    for (uint32_t line = 0; line < gemm.m; line += 3) {
      for (uint32_t k = 0; k < gemm.k; ++k) {
        const double element = gemm.type == GemmType::fp4 ? kFp4[stored.byte(line, k / 2) >> k % 2 * 4 & 15]
                                                          : from_e4m3(stored.byte(line, k));
        ASSERT_EQ(element * scales[line * stored.blocks() + k / block_length(gemm.scales)],
                  std::ldexp(meant.value(line, k), meant.scale(line)));
      }
    }
  }
}

TEST(References, NormalInputsAreNormal) {
  const Gemm gemm{.type = GemmType::fp32, .k = 100'000};
  std::array<double, 5> moments{};
  for (uint32_t k = 0; k < gemm.k; ++k) {
    for (size_t power = 0; power < moments.size(); ++power)
      moments[power] += std::pow(normal_element(gemm, 1, GemmOperand::kA, 0, k), power) / gemm.k;
  }
  EXPECT_NEAR(moments[1], 0, 0.02);
  EXPECT_NEAR(moments[2], 1, 0.02);
  EXPECT_NEAR(moments[4], 3, 0.2);
}

TEST(References, StreamsAreNotWindowsOntoOneCycle) {
  // With a 32-bit key, some of these streams would start at the same word and go on alike.
  std::map<Word, Word> second_by_first;
  int same_start = 0;
  for (uint64_t seed = 0; seed < 300'000; ++seed) {
    const Input input(seed, 0);
    const auto [earlier, is_new] = second_by_first.emplace(input.word(0), input.word(1));
    if (is_new) continue;
    ++same_start;
    EXPECT_NE(earlier->second, input.word(1));
  }
  EXPECT_GT(same_start, 0);
}

TEST(References, ArithmeticCarriesPlantedFaultsToTheOutput) {
  size_t checks = 0;
  for (const Kernel& kernel : all_kernels()) {
    if (!kernel.planted_fault_shows) continue;
    ++checks;
    for (uint32_t variant = 0; variant < kernel.variants.size(); ++variant) {
      int shown = 0;
      for (uint64_t seed = 0; seed < 1000; ++seed) shown += (*kernel.planted_fault_shows)(seed, variant) ? 1 : 0;
      EXPECT_GE(shown, 950) << kernel.name << " " << kernel.variants[variant].name;
    }
  }
  EXPECT_GE(checks, 20);
}

}  // namespace
}  // namespace gpusoak
