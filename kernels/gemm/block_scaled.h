// An exact GEMM's operand as the library takes it with block scales: narrow elements, and a scale for each block of a
// line. An element times its block's scale is GemmOperand's value at its line's scale, so the golden is the same as
// without them. Scales differ from block to block, so one that is read from the wrong place shows.
//
// The layouts are those of "Narrow Precision Data Types Usage" in cuBLAS's manual.
#pragma once

#include "kernels/gemm/gemm.h"

namespace gpusoak {

/// Of elements.
GPUSOAK_SHARED constexpr uint32_t block_length(BlockScales scales) {
  if (scales == BlockScales::fp32_per_128) return 128;
  return scales == BlockScales::e8m0_per_32 ? 32 : 16;
}

GPUSOAK_SHARED constexpr uint32_t scale_bytes(BlockScales scales) {
  return scales == BlockScales::fp32_per_128 ? 4 : 1;
}

class BlockScaledOperand {
 public:
  GPUSOAK_SHARED BlockScaledOperand(const Gemm& gemm, uint64_t seed, GemmOperand::Side side)
      : operand_(gemm, seed, side),
        scales_(gemm.scales),
        lines_(side == GemmOperand::kA ? gemm.m : gemm.n),
        depth_(gemm.k) {}

  GPUSOAK_SHARED uint32_t line_bytes() const { return is_fp4() ? depth_ / 2 : depth_; }
  GPUSOAK_SHARED uint32_t blocks() const { return depth_ / block_length(scales_); }

  /// In FP4, the first of its two elements is in the low bits.
  GPUSOAK_SHARED uint8_t byte(uint32_t line, uint32_t place) const {
    if (is_fp4())
      return static_cast<uint8_t>(operand_.fp4_code(line, 2 * place) | operand_.fp4_code(line, 2 * place + 1) << 4);
    return e4m3(operand_.value(line, place), shift(line, place / block_length(scales_)));
  }

  /// `all` has the scales of every line.
  GPUSOAK_SHARED void write_scale(uint32_t line, uint32_t block, uint8_t* all) const {
    const auto biased_exponent = static_cast<Word>(127 + operand_.scale(line) - shift(line, block));
    if (scales_ == BlockScales::fp32_per_128) {
      reinterpret_cast<Word*>(all)[size_t{block} * lines_ + line] = biased_exponent << 23;
      return;
    }
    // Tiles of 128 lines and 4 blocks, with those of the same lines side by side.
    const size_t tile = size_t{line / 128} * (blocks() / 4) + block / 4;
    all[tile * 512 + line % 32 * 16 + line % 128 / 32 * 4 + block % 4] =
        is_fp4() ? e4m3(operand_.fp4_factor(line, block), operand_.scale(line) + 1)
                 : static_cast<uint8_t>(biased_exponent);
  }

 private:
  GPUSOAK_SHARED bool is_fp4() const { return scales_ == BlockScales::e4m3_per_16; }

  /// The power of two that a block's FP8 elements have, and its scale takes off again.
  GPUSOAK_SHARED int shift(uint32_t line, uint32_t block) const {
    return static_cast<int>(operand_.block_word(line, block) % 11) - 6;
  }

  /// `whole` times two to the `exponent`, which has to be zero or a normal number of that format.
  GPUSOAK_SHARED static uint8_t e4m3(int whole, int exponent) {
    if (whole == 0) return 0;
    const auto bits = bits_as<Word>(static_cast<float>(whole));
    const auto field = static_cast<Word>(static_cast<int>(bits >> 23 & 0xff) - 127 + exponent + 7);
    return static_cast<uint8_t>(bits >> 31 << 7 | field << 3 | (bits >> 20 & 7));
  }

  GemmOperand operand_;
  BlockScales scales_;
  uint32_t lines_;
  uint32_t depth_;
};

}  // namespace gpusoak
