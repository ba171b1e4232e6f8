#include "kernels/instructions/bands.h"

namespace gpusoak {
namespace {

/// OperandBand and BandPair with defaults, which memory on the device can't have.
struct Masks {
  uint64_t varies = 0;
  uint64_t drawn = 0;
  uint64_t set = 0;
};

struct MaskPair {
  Masks quick = {};
  Masks held = {};
  uint64_t shared = 0;
};

/// These bits vary in all of a step's quick operands, so no two of them are the same.
uint64_t distinct_bits(const NumberFormat& format) { return format.is_wide() ? 0xff : 0x7f; }

MaskPair integer_bands(const NumberFormat& format, uint32_t index) {
  const uint64_t all = format.all();
  const uint64_t low_half = all >> format.bits / 2;
  const Masks any{all};
  const auto close = [&](uint64_t varies) { return MaskPair{{varies, all & ~varies}, {varies, all & ~varies}, all}; };
  switch (index % 16) {
    case 0:  // equal, or apart only in the lowest bits
      return close(distinct_bits(format));
    case 1:
      return close(low_half);
    case 2:
      return close(distinct_bits(format) | format.sign());
    case 3:  // counts and sizes
      return {{all >> 8}, {low_half}};
    case 4:  // small and negative, with long carries
      return {{all >> 8, 0, all & ~(all >> 8)}, {low_half, 0, all & ~low_half}};
    case 5:  // 0, -1, the least and the largest
      return {any, index < 16 ? Masks{7 | format.sign()} : Masks{7 | format.sign(), 0, (all >> 1) - 7}};
    default:
      return {any, any};
  }
}

/// Of one number.
MaskPair real_bands(const NumberFormat& format, uint32_t index) {
  const uint64_t sign = format.sign();
  const uint64_t mantissa = format.mantissa();
  const uint64_t exponent = format.exponent();
  const uint64_t unit = mantissa + 1;
  const uint64_t number = sign | mantissa;
  const uint64_t low = distinct_bits(format) | mantissa >> format.mantissa_bits / 2;
  const auto within = [&](uint64_t varies) { return Masks{varies, format.all() & ~varies}; };
  const Masks any{format.all()};
  const Masks binades = within(number | 7 * unit);
  const Masks near_one{number | unit, 0, format.one() - unit};
  // From 1/128 to 2, and for a model's weights with the mantissa of a BF16.
  const Masks activation{number | 7 * unit, 0, format.one() - 7 * unit};
  const Masks weight{activation.varies & ~(mantissa >> 7), 0, activation.set};
  const Masks subnormal{number | unit};
  const Masks largest{number, 0, exponent - unit};
  switch (index) {
    case 0:  // cancellation
      return {within(sign | distinct_bits(format)), within(sign | distinct_bits(format)), format.all()};
    case 1:
      return {within(sign | low), within(sign | low), format.all()};
    case 2:  // the same in a * b + c
      return {within(sign | low), {sign | 7, 0, format.one()}};
    case 3:
      return {subnormal, subnormal};
    case 4:
      return {subnormal, near_one};
    case 5:  // overflow
      return {largest, near_one};
    case 6:
      return {largest, largest};
    case 7:  // infinities and NaNs
      return {any, {sign | 3, 0, exponent}};
    case 8:
      return {{sign | distinct_bits(format), 0, exponent}, {sign | 3, 0, exponent}};
    case 9:  // zeros
      return {any, {sign | 3}};
    case 10:  // mantissas of ones, and of zeros
      return {{sign | low, exponent, mantissa & ~low}, {sign | low, 0, format.one() | (mantissa & ~low)}};
    case 11:
      return {{sign | low, exponent}, {sign | low, exponent}, exponent};
    default:
      break;
  }
  const MaskPair common[] = {{any, any},
                             {binades, binades, format.all()},
                             {binades, near_one},
                             {activation, weight},
                             {activation, activation}};
  return common[index % std::size(common)];
}

MaskPair masks_of(Values values, uint32_t index) {
  const NumberFormat format = format_of(values);
  if (format.is_integer()) return integer_bands(format, index);
  if (values != Values::fp32_quotient) return real_bands(format, index);
  // Division takes a slow path for extreme exponents, so those get few of the steps.
  constexpr uint32_t kExtreme[] = {4, 15};
  constexpr uint32_t kModerate = 14;
  return real_bands(format, index < std::size(kExtreme) ? kExtreme[index] : kModerate);
}

BandPair bands_of(Values values, uint32_t index) {
  const NumberFormat format = format_of(values);
  const auto packed = [&](uint64_t mask) { return format.count == 2 ? mask << format.bits | mask : mask; };
  const auto band = [&](const Masks& masks) {
    return OperandBand{packed(masks.varies), packed(masks.drawn), packed(masks.set)};
  };
  const auto [quick, held, shared] = masks_of(values, index);
  return {band(quick), band(held), packed(shared)};
}

}  // namespace

const BandTable& band_table() {
  static const BandTable table = [] {
    BandTable made{};
    for (uint32_t values = 0; values < std::size(made.pairs); ++values) {
      for (uint32_t index = 0; index < kBandPairs; ++index)
        made.pairs[values][index] = bands_of(static_cast<Values>(values), index);
    }
    return made;
  }();
  return table;
}

}  // namespace gpusoak
