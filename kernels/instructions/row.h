// The table of instructions, as constants that host and device code can both use. rows.inc has the rows.
#pragma once

#include <iterator>
#include <optional>
#include <string_view>
#include <vector>

#include "kernels/instructions/formats.h"

namespace gpusoak {

/// The units that execute instructions on Hopper, as Nsight Compute names them. `lsu` moves data between lanes.
enum class Pipe : uint32_t { alu, fma, fp16, fp64, xu, lsu, uniform };
constexpr const char* kPipeNames[] = {"alu", "fma", "fp16", "fp64", "xu", "lsu", "uniform"};

enum class RowCheck : uint32_t { fp32, fp64, fp16, integer, min_max, convert, divide_sqrt, approximate, shuffle };
constexpr const char* kRowCheckNames[] = {"fp32",    "fp64",        "fp16",        "integer", "min_max",
                                          "convert", "divide_sqrt", "approximate", "shuffle"};

/// The values that operands are drawn from.
enum class Values : uint32_t { int32, int64, fp32, fp64, fp16_pair, bf16_pair, fp32_quotient, count };

constexpr NumberFormat format_of(Values values) {
  constexpr NumberFormat kFormats[] = {kInt32, kInt64, kFp32, kFp64, kFp16Pair, kBf16Pair, kFp32};
  return kFormats[static_cast<uint32_t>(values)];
}

enum class Walk : uint32_t {
  every_input,  ///< one operand of up to 32 bits, which takes every value once in a lap
  single,       ///< one wider operand
  pairs,        ///< two or three operands, of which the first two take turns to be the one that changes faster
  ordered       ///< the same without the turns, where the second is something else, such as a count of bits
};

struct OperandSpace {
  Walk walk;
  Values values;
  uint32_t count;     ///< of the operands that the row reads
  uint32_t lap_bits;  ///< of Walk::every_input, and otherwise 0

  constexpr bool is_wide() const { return values == Values::int64 || values == Values::fp64; }
};

struct Row {
  const char* name;  ///< as cuobjdump shows the instruction on Hopper
  RowCheck check;
  Pipe pipe;
  int least_architecture;
  double job_rate;  ///< results per SM and second in the reference job
  OperandSpace operands;
  ResultKind result;
  /// How many instructions of this form the row's loop has for each result. It is below 1 where the compiler deals the
  /// work out to two forms, and above 1 where the loop's own work has this form too.
  double share = 1;

  constexpr bool is_uniform() const { return pipe == Pipe::uniform; }
  /// Whether a lane's result depends on the operands of the other lanes of its warp.
  constexpr bool crosses_lanes() const { return check == RowCheck::shuffle; }
};

namespace rows {

constexpr OperandSpace every(Values values, uint32_t bits = 32) { return {Walk::every_input, values, 1, bits}; }
constexpr OperandSpace one(Values values) { return {Walk::single, values, 1, 0}; }
constexpr OperandSpace two(Values values) { return {Walk::pairs, values, 2, 0}; }
constexpr OperandSpace three(Values values) { return {Walk::pairs, values, 3, 0}; }
constexpr OperandSpace ordered(Values values, uint32_t count = 2) { return {Walk::ordered, values, count, 0}; }

constexpr Values kI32 = Values::int32;
constexpr Values kI64 = Values::int64;
constexpr Values kF32 = Values::fp32;
constexpr Values kF64 = Values::fp64;
constexpr Values kH2 = Values::fp16_pair;
constexpr Values kB2 = Values::bf16_pair;

constexpr ResultKind exact(NumberFormat format) { return {format}; }
constexpr ResultKind near(NumberFormat format, double relative_error, double absolute_error) {
  return {.format = format, .relative_error = relative_error, .absolute_error = absolute_error};
}
constexpr ResultKind kWord = exact(kInt32);
constexpr ResultKind kFloat = exact(kFp32);
constexpr ResultKind kDouble = exact(kFp64);
constexpr ResultKind kFlushed{.format = kFp32, .flushes = true};
constexpr ResultKind kTruth{.is_predicate = true};

inline constexpr Row kTable[] = {
#define GPUSOAK_ROW(name, check, pipe, from, job_rate, operands, result, ptx, reference, ...) \
  {name, RowCheck::check, Pipe::pipe, from, job_rate, operands, result, __VA_ARGS__},
#include "kernels/instructions/rows.inc"
#undef GPUSOAK_ROW
};

}  // namespace rows

/// A row's place in the table. Only its name is stored, so rows may be added anywhere.
using RowId = uint32_t;
constexpr auto kRowCount = static_cast<RowId>(std::size(rows::kTable));

constexpr const Row& row_of(RowId id) { return rows::kTable[id]; }
constexpr const char* check_name(const Row& row) { return kRowCheckNames[static_cast<size_t>(row.check)]; }
constexpr const char* pipe_name(const Row& row) { return kPipeNames[static_cast<size_t>(row.pipe)]; }

constexpr std::optional<RowId> find_row(std::string_view name) {
  for (RowId id = 0; id < kRowCount; ++id) {
    if (name == row_of(id).name) return id;
  }
  return std::nullopt;
}

/// The rows of a check that a card of this architecture runs. Most checks have none.
std::vector<RowId> rows_of(std::string_view check, int architecture);

}  // namespace gpusoak
