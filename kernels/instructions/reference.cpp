#include "kernels/instructions/reference.h"

#include <fmt/core.h>

#include "kernels/instructions/host_arithmetic.h"

namespace gpusoak {
namespace host {
namespace {

using namespace rows;

template <Values kValues>
auto decode(uint64_t bits) {
  const auto word = static_cast<Word>(bits);
  if constexpr (kValues == Values::int32) return word;
  if constexpr (kValues == Values::int64) return bits;
  if constexpr (kValues == Values::fp32 || kValues == Values::fp32_quotient) return bits_as<float>(word);
  if constexpr (kValues == Values::fp64) return bits_as<double>(bits);
  if constexpr (kValues == Values::fp16_pair) return Fp16Pair::from(word);
  if constexpr (kValues == Values::bf16_pair) return Bf16Pair::from(word);
}

template <class T>
uint64_t encode(const ResultKind& kind, T value) {
  if constexpr (std::is_same_v<T, float>) {
    // FP32 arithmetic gives one NaN, whatever went in.
    return std::isnan(value) && kind.format == kFp32 ? 0x7fffffff : bits_as<Word>(value);
  } else if constexpr (sizeof(T) == 8) {
    return bits_as<uint64_t>(value);
  } else {
    return static_cast<Word>(value);
  }
}

using Reference = uint64_t (*)(const Warp& warp, uint32_t lane);

constexpr Reference kReferences[] = {
#define GPUSOAK_ROW(name, check, pipe, from, job_rate, space, kind, ptx, reference, ...) \
  [](const Warp& warp, uint32_t lane) {                                                  \
    [[maybe_unused]] const auto a = decode<(space).values>(warp.operands(lane).a);       \
    [[maybe_unused]] const auto b = decode<(space).values>(warp.operands(lane).b);       \
    [[maybe_unused]] const auto c = decode<(space).values>(warp.operands(lane).c);       \
    return encode(kind, reference);                                                      \
  },
#include "kernels/instructions/rows.inc"
#undef GPUSOAK_ROW
};

}  // namespace
}  // namespace host

namespace {

/// An infinity counts as the power of two after the largest number, so an approximation may overflow a little early.
long double value_of(const NumberFormat& format, uint64_t bits) {
  const auto exponent = static_cast<int>((bits & format.exponent()) >> format.mantissa_bits);
  const auto bias = static_cast<int>(format.one() >> format.mantissa_bits);
  const uint64_t mantissa = (bits & format.mantissa()) | (exponent > 0 ? format.mantissa() + 1 : 0);
  const long double size = std::ldexp(static_cast<long double>(mantissa),
                                      std::max(exponent, 1) - bias - static_cast<int>(format.mantissa_bits));
  return (bits & format.sign()) != 0 ? -size : size;
}

std::string hex_text(uint64_t bits, bool is_wide) { return fmt::format("{:#0{}x}", bits, is_wide ? 18 : 10); }

}  // namespace

uint64_t host_result(RowId row, std::span<const RowOperands> lanes, uint32_t lane) {
  return host::kReferences[row](host::Warp(lanes), lane);
}

bool is_allowed(const Row& row, uint64_t expected, uint64_t actual) {
  const ResultKind& kind = row.result;
  if (specified_part(kind, expected) == specified_part(kind, actual)) return true;
  if (!kind.is_approximate()) return false;
  if (expected == kUnbounded) return true;
  if (actual > kind.format.all() || kind.format.is_nan(expected) || kind.format.is_nan(actual)) return false;
  const long double exact = value_of(kind.format, expected);
  return std::fabs(value_of(kind.format, actual) - exact) <=
         kind.relative_error * std::fabs(exact) + kind.absolute_error;
}

std::vector<RowOperands> lane_operands(RowId row, uint64_t step, uint32_t lane) {
  const OperandSpace& space = row_of(row).operands;
  return with_step(band_table(), space, step, row_of(row).is_uniform() ? 0 : lane, [&](auto source) {
    std::vector<RowOperands> all(kStepResults);
    for (uint32_t index = 0; index < kStepResults; ++index) {
      const auto [a, b, c] = source.operands(index % source.kRoundResults, space.walk);
      all[index] = {a, b, c};
      if ((index + 1) % source.kRoundResults == 0) source.end_round(space.walk);
    }
    return all;
  });
}

std::vector<RowOperands> warp_operands(RowId row, uint64_t step, uint32_t lane) {
  std::vector<RowOperands> all(size_t{kStepResults} * kWarpLanes);
  for (uint32_t other = 0; other < kWarpLanes; ++other) {
    const std::vector<RowOperands> own = lane_operands(row, step, lane - lane % kWarpLanes + other);
    for (uint32_t index = 0; index < kStepResults; ++index) all[index * kWarpLanes + other] = own[index];
  }
  return all;
}

std::vector<uint64_t> host_results(RowId row, std::span<const RowOperands> operands, uint32_t lane) {
  const size_t width = operands.size() / kStepResults;
  std::vector<uint64_t> results(kStepResults);
  for (uint32_t index = 0; index < kStepResults; ++index)
    results[index] = host_result(row, operands.subspan(index * width, width), lane % width);
  return results;
}

std::vector<uint64_t> lane_results(RowId row, uint64_t step, uint32_t lane) {
  return host_results(row, (row_of(row).crosses_lanes() ? warp_operands : lane_operands)(row, step, lane), lane);
}

uint32_t round_results(const OperandSpace& space) {
  return with_step(band_table(), space, 0, 0, [](auto source) { return decltype(source)::kRoundResults; });
}

Word digest_step(RowId row, Word digest, std::span<const uint64_t> results) {
  return with_step(band_table(), row_of(row).operands, 0, 0, [&](auto source) {
    constexpr uint32_t kResults = decltype(source)::kRoundResults;
    for (uint32_t first = 0; first < kStepResults; first += kResults) {
      const auto result_at = [&](uint32_t index) { return results[first + index]; };
      const auto add_if_true = [&](Word& sum, Word weight, uint32_t index) {
        sum += static_cast<Word>(result_at(index)) * weight;
      };
      digest = row_of(row).result.is_predicate ? digest_truths<kResults>(digest, multiplier_of(row), add_if_true)
                                               : digest_values<kResults>(digest, multiplier_of(row), result_at);
    }
    return digest;
  });
}

Word host_digest(const Leg& leg, uint32_t lane) {
  Word digest = 0;
  for (uint64_t step = leg.first_step; step < leg.end(); ++step)
    digest = digest_step(leg.row, digest, lane_results(leg.row, step, lane));
  return lane_digest(digest, lane);
}

std::vector<std::string> operand_texts(const Row& row, const RowOperands& operands) {
  const uint64_t read = row.operands.lap_bits > 0 ? (uint64_t{1} << row.operands.lap_bits) - 1 : ~uint64_t{0};
  std::vector<std::string> texts;
  for (const uint64_t bits : {operands.a, operands.b, operands.c}) {
    if (texts.size() < row.operands.count) texts.push_back(hex_text(bits & read, row.operands.is_wide()));
  }
  return texts;
}

std::string result_text(const Row& row, uint64_t result) { return hex_text(result, row.result.format.is_wide()); }

}  // namespace gpusoak
