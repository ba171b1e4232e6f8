// Library GEMM with an exact golden. Inputs are integers small enough that every sum is exact in any order. Each row
// and column has an odd weight, and the device reduces each 128 x 128 patch of the product to its weighted sum modulo
// 2^32. That sum is also the dot product of A's weighted row sum and B's weighted column sum, which takes the host
// O(n^2) work. One wrong element always changes it, since odd weights are invertible.
//
// Each row and column is also scaled by a power of two of its own, which changes no mantissa and which the digest takes
// off again. block_scaled.h has the formats with a scale for each block of a line, and twice.h the variants with real
// numbers.
#pragma once

#include "kernels/core/kernel.h"

namespace gpusoak {

enum class GemmType { bf16, fp16, tf32, fp32, fp64, int8, fp8, mxfp8, fp4 };

/// What shares one of the library's scales along a line, and in which format.
enum class BlockScales {
  none,
  fp32_per_128,  ///< Hopper's, for FP8
  e8m0_per_32,   ///< MXFP8
  e4m3_per_16    ///< NVFP4
};

/// C (m x n) = A (m x k) B (k x n), all column-major.
struct Gemm {
  GemmType type = GemmType::bf16;
  uint32_t m = 0;
  uint32_t n = 0;
  uint32_t k = 0;
  bool transpose_a = false;
  bool transpose_b = false;
  uint32_t limit = 0;  ///< of the inputs' magnitude
  bool twice = false;  ///< normally distributed inputs, and no golden
  BlockScales scales = BlockScales::none;

  /// Of a stored element, or in FP4 of two.
  uint32_t input_bytes() const;
  uint32_t output_bytes() const;
};

constexpr uint32_t kGemmPatch = 128;
constexpr uint64_t kLibraryWorkspaceBytes = uint64_t{32} << 20;

/// The exact variants, then those that are computed twice, then FP8 with Hopper's block scales.
constexpr const char* kGemmVariants[] = {"small",       "odd",          "broad",       "tall",   "wide",
                                         "deep",        "large",        "full",        "normal", "normal_large",
                                         "normal_full", "scaled_small", "scaled_large"};
Gemm gemm_for(GemmType type, uint32_t variant);

/// How many SMs the library can keep busy with it, at tiles of two patches.
uint32_t sms_filled(const Gemm& gemm);

/// Byte offsets into the workspace, which starts with the library's own.
struct GemmLayout {
  explicit GemmLayout(const Gemm& gemm);
  uint64_t a, b, a_scales, b_scales, c, end;
};

/// A's rows or B's columns: lines of k elements, each with a weight and a scale.
class GemmOperand {
 public:
  enum Side : uint32_t { kA, kB };

  GPUSOAK_SHARED GemmOperand(const Gemm& gemm, uint64_t seed, Side side)
      : values_(seed, side),
        weights_(seed, 2 + side),
        depth_(gemm.k),
        limit_(gemm.limit),
        type_(gemm.type),
        has_block_scales_(gemm.scales != BlockScales::none) {}

  GPUSOAK_SHARED int value(uint32_t line, uint32_t k) const {
    if (type_ == GemmType::fp4) {
      const Word code = fp4_code(line, k);
      const auto halves = static_cast<int>(0xc8643210U >> 4 * (code & 7) & 15);
      return (code < 8 ? halves : -halves) * fp4_factor(line, k / 16);
    }
    return static_cast<int>((values_.word(line * depth_ + k) >> 16) * (2 * limit_ + 1) >> 16) -
           static_cast<int>(limit_);
  }
  /// FP4 has so few values that it gets all of them. They are multiples of a half.
  GPUSOAK_SHARED Word fp4_code(uint32_t line, uint32_t k) const { return values_.word(line * depth_ + k) >> 28; }
  /// What the mantissa of a block's scale adds.
  GPUSOAK_SHARED int fp4_factor(uint32_t line, uint32_t block) const {
    return 1 + static_cast<int>(block_word(line, block) % 3);
  }
  GPUSOAK_SHARED Word block_word(uint32_t line, uint32_t block) const { return values_.word(~(line * depth_ + block)); }
  GPUSOAK_SHARED Word weight(uint32_t line) const { return weights_.word(line) | 1; }
  /// A power of two at which the format holds the line's elements, and FP32 or FP64 every sum, as normal numbers.
  GPUSOAK_SHARED int scale(uint32_t line) const {
    const auto between = [&](int least, int most) {
      return least + static_cast<int>(weights_.word(~line) % (most - least + 1));
    };
    if (type_ == GemmType::int8) return 0;
    if (type_ == GemmType::fp4) return between(-7, 5);
    if (has_block_scales_) return between(-40, 40);
    if (type_ == GemmType::fp8) return between(-6, 4);
    if (type_ == GemmType::fp16) return between(-14, 8);
    return type_ == GemmType::fp64 ? between(-490, 490) : between(-60, 50);
  }

 private:
  Input values_;
  Input weights_;
  uint32_t depth_;
  uint32_t limit_;
  GemmType type_;
  bool has_block_scales_;
};

/// The one tile has two words per patch: its weighted sum, and how many of its elements aren't integers.
Shape gemm_shape(const Gemm& gemm);
void gemm_reference(const Gemm& gemm, uint64_t seed, std::span<Word> out);
std::string explain_gemm(const Gemm& gemm, std::span<const Word> expected, std::span<const Word> actual);
std::unique_ptr<Routine> make_gemm_routine(const Gemm& gemm, const Trial& trial);

}  // namespace gpusoak
