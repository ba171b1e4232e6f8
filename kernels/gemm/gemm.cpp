// The problems that library GEMM is given, and their goldens.
#include "kernels/gemm/gemm.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/gemm/block_scaled.h"

namespace gpusoak {
namespace {

uint32_t patches(uint32_t lines) { return (lines + kGemmPatch - 1) / kGemmPatch; }
uint64_t round_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit * unit; }

uint32_t sum_bytes(GemmType type) { return type == GemmType::fp64 ? 8 : 4; }

/// Deep enough that checking the product costs a few percent of making it.
uint32_t full_depth(GemmType type) {
  if (type == GemmType::fp32 || type == GemmType::fp64) return 8192;
  return type == GemmType::bf16 || type == GemmType::fp16 || type == GemmType::int8 ? 49152 : 16384;
}

/// The largest magnitude at which the format holds the inputs, and the accumulator any partial sum.
uint32_t exact_limit(GemmType type, uint32_t depth) {
  const auto within = [&](double sum) { return static_cast<uint32_t>(std::sqrt((sum - 1) / depth)); };
  switch (type) {
    case GemmType::int8:
      return 127;
    case GemmType::fp64:
      return within(0x1p31);  // the digest takes 32-bit integers
    case GemmType::fp4:
      return 36;  // a sum of 16384 random products reaches 2^24 with probability below 2 exp(-5000)
    case GemmType::fp8:
    case GemmType::mxfp8:
      // An FP8 accumulator may keep as few as 13 bits. A worst-case bound would leave only -1, 0 and 1, so this one is
      // Hoeffding's: a partial sum of random products reaches 2^13 with probability below 2 exp(-50).
      return std::min(15U, static_cast<uint32_t>(std::sqrt(0x1p13 / (10 * std::sqrt(depth)))));
    default:
      return std::min(255U, within(0x1p24));
  }
}

uint64_t element_bytes(const Gemm& gemm, uint64_t lines) {
  return round_up(lines * gemm.k * gemm.input_bytes() / (gemm.type == GemmType::fp4 ? 2 : 1), 1024);
}

uint64_t block_scale_bytes(const Gemm& gemm, uint64_t lines) {
  if (gemm.scales == BlockScales::none) return 0;
  return round_up(lines * gemm.k / block_length(gemm.scales) * scale_bytes(gemm.scales), 1024);
}

/// Per patch of lines, their weighted sum.
std::vector<Word> weighted_sums(const GemmOperand& operand, uint32_t lines, uint32_t depth) {
  std::vector<Word> sums(size_t{patches(lines)} * depth);
  for (uint32_t line = 0; line < lines; ++line) {
    Word* __restrict const sum = &sums[size_t{line / kGemmPatch} * depth];
    const Word weight = operand.weight(line);
    for (uint32_t k = 0; k < depth; ++k) sum[k] += weight * static_cast<Word>(operand.value(line, k));
  }
  return sums;
}

}  // namespace

uint32_t Gemm::input_bytes() const {
  if (type == GemmType::int8 || type == GemmType::fp8 || scales != BlockScales::none) return 1;
  return type == GemmType::bf16 || type == GemmType::fp16 ? 2 : sum_bytes(type);
}

uint32_t Gemm::output_bytes() const { return twice && input_bytes() <= 2 ? 2 : sum_bytes(type); }

uint32_t sms_filled(const Gemm& gemm) { return patches(gemm.m) * patches(gemm.n) / 2; }

Gemm gemm_for(GemmType type, uint32_t variant) {
  const Gemm variants[] = {
      {type, 256, 256, 256, false, false},
      {type, 1001, 515, 777, false, true},
      {type, 4096, 4096, 256, true, false},
      {type, 8192, 48, 2048, true, false},
      {type, 96, 4096, 1024, true, true},
      {type, 384, 256, 16384, false, false},
      {type, 4096, 4096, 4096, true, false},
      {type, 8192, 8192, full_depth(type), true, false},
      {.type = type, .m = 1024, .n = 768, .k = 512, .transpose_a = true, .twice = true},
      {.type = type, .m = 4096, .n = 4096, .k = 4096, .transpose_a = true, .twice = true},
      {.type = type, .m = 8192, .n = 8192, .k = full_depth(type), .transpose_a = true, .twice = true},
      {.type = type, .m = 384, .n = 256, .k = 1024, .scales = BlockScales::fp32_per_128},
      {.type = type, .m = 4096, .n = 4096, .k = 4096, .scales = BlockScales::fp32_per_128},
  };
  static_assert(std::size(variants) == std::size(kGemmVariants));
  Gemm gemm = variants[variant];
  if (type == GemmType::mxfp8) gemm.scales = BlockScales::e8m0_per_32;
  if (type == GemmType::fp4) gemm.scales = BlockScales::e4m3_per_16;
  if (gemm.input_bytes() == 1) {
    // cuBLASLt takes 8-bit inputs only in this layout, and aligned. Block scales come in tiles, which are all kept
    // full.
    const uint32_t unit = gemm.scales == BlockScales::none ? 16 : 128;
    gemm.transpose_a = true;
    gemm.transpose_b = false;
    for (uint32_t* const size : {&gemm.m, &gemm.n, &gemm.k}) *size = static_cast<uint32_t>(round_up(*size, unit));
  }
  gemm.limit = exact_limit(type, gemm.k);
  return gemm;
}

GemmLayout::GemmLayout(const Gemm& gemm)
    : a(kLibraryWorkspaceBytes),
      b(a + element_bytes(gemm, gemm.m)),
      a_scales(b + element_bytes(gemm, gemm.n)),
      b_scales(a_scales + block_scale_bytes(gemm, gemm.m)),
      c(b_scales + block_scale_bytes(gemm, gemm.n)),
      end(c + uint64_t{gemm.m} * gemm.n * gemm.output_bytes()) {}

Shape gemm_shape(const Gemm& gemm) {
  return {.tile_words = 2 * patches(gemm.m) * patches(gemm.n),
          .tiles = 1,
          .slots = 1,
          .workspace_bytes = GemmLayout(gemm).end,
          .work_per_slot = 2.0 * gemm.m * gemm.n * gemm.k,
          .sms_filled = sms_filled(gemm)};
}

void gemm_reference(const Gemm& gemm, uint64_t seed, std::span<Word> out) {
  const std::vector<Word> rows = weighted_sums({gemm, seed, GemmOperand::kA}, gemm.m, gemm.k);
  const std::vector<Word> columns = weighted_sums({gemm, seed, GemmOperand::kB}, gemm.n, gemm.k);
  for (size_t patch = 0; patch < out.size() / 2; ++patch) {
    const Word* const row = &rows[patch % patches(gemm.m) * gemm.k];
    const Word* const column = &columns[patch / patches(gemm.m) * gemm.k];
    out[2 * patch] = std::inner_product(row, row + gemm.k, column, Word{0});
    out[2 * patch + 1] = 0;
  }
}

std::string explain_gemm(const Gemm& gemm, std::span<const Word> expected, std::span<const Word> actual) {
  const auto patch = static_cast<uint32_t>(std::ranges::mismatch(expected, actual).in1 - expected.begin()) / 2;
  return fmt::format("the {} x {} x {} product is wrong in the {} x {} patch at row {}, column {}", gemm.m, gemm.n,
                     gemm.k, kGemmPatch, kGemmPatch, patch % patches(gemm.m) * kGemmPatch,
                     patch / patches(gemm.m) * kGemmPatch);
}

}  // namespace gpusoak
