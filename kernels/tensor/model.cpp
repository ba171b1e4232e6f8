#include "kernels/tensor/model.h"

#include <cmath>

namespace gpusoak {
namespace {

/// So low that no product with such a factor can set the alignment.
constexpr int16_t kExponentOfZero = -4000;
constexpr int kLeastNormalExponent = -126;
constexpr int kDoubleBias = 1023;
constexpr int kDoubleMantissaBits = 52;

struct TensorCores {
  int least_architecture;
  Adder wide;  ///< for FP16, BF16 and TF32
  Adder fp8;   ///< under mma.sync
  bool is_proven;
};

constexpr Adder kAmpereAdder{24, 23, 2, -132};
/// The compiler makes it of FP16 instructions that start from zero.
constexpr Adder kEmulatedFp8Adder{.adds_separately = true};
constexpr Adder kWgmmaFp8Adder{13, 13};

/// docs/kernels.md says what each row rests on.
constexpr TensorCores kTensorCores[] = {
    {0, kAmpereAdder, {}, false},                  // Turing and Ampere; no check uses Volta's tensor cores itself
    {89, kAmpereAdder, {13, 13, 2, -132}, false},  // Ada
    {90, {}, kEmulatedFp8Adder, true},             // Hopper
    {91, {}, kEmulatedFp8Adder, false},            // Blackwell
};

const TensorCores& tensor_cores_of(int architecture) {
  return *std::prev(std::ranges::upper_bound(kTensorCores, architecture, {}, &TensorCores::least_architecture));
}

double power_of_two(int exponent) {
  return bits_as<double>(static_cast<uint64_t>(kDoubleBias + exponent) << kDoubleMantissaBits);
}

/// `value` is exact and not zero.
Word cut_to_fp32(double value, int mantissa_bits) {
  const auto bits = bits_as<uint64_t>(value);
  const int exponent = static_cast<int>(bits >> kDoubleMantissaBits & 0x7ff) - kDoubleBias;
  const int kept = mantissa_bits - std::max(0, kLeastNormalExponent - exponent);
  if (kept < 0) return 0;
  // What is left converts exactly, or overflows to infinity.
  return bits_as<Word>(static_cast<float>(bits_as<double>(bits & ~uint64_t{0} << (kDoubleMantissaBits - kept))));
}

template <uint32_t kDepth>
Word add_step(const Adder& adder, const Line& a, const Line& b, uint32_t first, Word accumulator) {
  const auto start = bits_as<float>(accumulator);
  auto top = static_cast<int16_t>(start == 0 ? kExponentOfZero
                                             : std::max(1, static_cast<int>(accumulator >> 23 & 0xff)) - 127);
  if (top > 127) return accumulator;
  for (uint32_t k = 0; k < kDepth; ++k)
    top = std::max(top, static_cast<int16_t>(a.exponents[first + k] + b.exponents[first + k]));

  const int unit = std::max<int>(top, adder.least_alignment) - adder.fraction_bits;
  const double in_units = power_of_two(-unit);
  // Converting to an integer is the cut toward zero.
  std::array<int32_t, kDepth> terms{};
  for (uint32_t k = 0; k < kDepth; ++k)
    terms[k] = static_cast<int32_t>(a.values[first + k] * b.values[first + k] * in_units);
  int64_t sum = static_cast<int32_t>(start * in_units);
  for (const int32_t term : terms) sum += term;
  return sum == 0 ? 0 : cut_to_fp32(static_cast<double>(sum) * power_of_two(unit), adder.result_bits);
}

Word fused_sum(uint32_t depth, const Adder& adder, const Line& a, const Line& b, Word accumulator) {
  const uint32_t products = depth / adder.steps;
  for (uint32_t first = 0; first < depth; first += products) {
    if (products == 4) accumulator = add_step<4>(adder, a, b, first, accumulator);
    if (products == 8) accumulator = add_step<8>(adder, a, b, first, accumulator);
    if (products == 16) accumulator = add_step<16>(adder, a, b, first, accumulator);
    if (products == 32) accumulator = add_step<32>(adder, a, b, first, accumulator);
  }
  return accumulator;
}

}  // namespace

Adder adder_of(int architecture, TensorPath path, const TensorFormat& format) {
  const TensorCores& cores = tensor_cores_of(architecture);
  if (format.bits != 8 || format.is_integer()) return cores.wide;
  Adder adder = path == TensorPath::wgmma ? kWgmmaFp8Adder : cores.fp8;
  adder.adds_separately |= path == TensorPath::mma_from_zero;
  return adder;
}

bool is_model_proven(int architecture) { return tensor_cores_of(architecture).is_proven; }

Line::Line(const TensorFormat& format, std::span<const uint64_t, 8> registers) {
  const uint32_t per_register = format.per_register();
  const int shift = format.exponent_shift();
  for (uint32_t k = 0; k < format.depth(); ++k) {
    const uint64_t element = registers[k / per_register] >> k % per_register * format.bits;
    if (format.is_integer() || format.bits == 64) {
      values[k] = format.is_integer() ? static_cast<int8_t>(element) : bits_as<double>(element);
      continue;
    }
    const auto field = static_cast<int>(element >> shift & ((1U << format.exponent_bits) - 1));
    const uint64_t hidden_one = uint64_t{1} << format.mantissa_bits;
    const uint64_t significand =
        (element >> (shift - format.mantissa_bits) & (hidden_one - 1)) | (field > 0 ? hidden_one : 0);
    const int exponent = std::max(field, 1) - format.bias();
    const int sign = 1 - 2 * static_cast<int>(element >> (format.bits - 1) & 1);
    values[k] = sign * static_cast<int>(significand) * power_of_two(exponent - format.mantissa_bits);
    exponents[k] = significand == 0 ? kExponentOfZero : static_cast<int16_t>(exponent);
  }
}

uint64_t tensor_sum(const TensorFormat& format, const Adder& adder, const Line& a, const Line& b,
                    uint64_t accumulator) {
  const auto word = static_cast<Word>(accumulator);
  if (format.is_integer()) {
    Word sum = word;
    for (uint32_t k = 0; k < 32; ++k) sum += static_cast<Word>(static_cast<int32_t>(a.values[k] * b.values[k]));
    return sum;
  }
  if (format.bits == 64) {
    auto sum = bits_as<double>(accumulator);
    for (uint32_t k = 0; k < format.depth(); ++k) sum = std::fma(a.values[k], b.values[k], sum);
    return bits_as<uint64_t>(sum);
  }
  if (!adder.adds_separately) return fused_sum(format.depth(), adder, a, b, word);
  return bits_as<Word>(bits_as<float>(word) + bits_as<float>(fused_sum(format.depth(), adder, a, b, 0)));
}

}  // namespace gpusoak
