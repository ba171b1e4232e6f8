#include "daemon/worker/walk_mismatch.h"

#include <fmt/core.h>

namespace gpusoak {
namespace {

std::string explanation_of(const WalkMismatch& found) {
  const Row& row = row_of(found.leg.row);
  std::string place = fmt::format("lane {}", found.lane);
  if (found.is_of_majority) place += " of most SMs";
  if (found.sm != kNoSm) place += fmt::format(" of SM {}", found.sm);
  if (!found.single)
    return fmt::format("{} gave a wrong digest of {} results, and reruns couldn't tell which result was wrong", place,
                       uint64_t{found.leg.steps} * kStepResults);
  return fmt::format("{} gave {} for {}, not {}", place, result_text(row, found.single->actual),
                     join(operand_texts(row, found.single->operands)), result_text(row, found.single->expected));
}

Mismatch mismatch_of(const WalkMismatch& found) {
  const uint64_t expected = found.single ? found.single->expected : found.expected;
  const uint64_t actual = found.single ? found.single->actual : found.actual;
  Mismatch mismatch{.fingerprint = seed_text(uint64_t{found.lane} << 32 | found.actual),
                    .explanation = explanation_of(found),
                    .lane = found.lane};
  for (const uint32_t offset : {0U, 1U})
    mismatch.add_word(offset, static_cast<Word>(expected >> 32 * offset), static_cast<Word>(actual >> 32 * offset));
  if (found.single) mismatch.operands = operand_texts(row_of(found.leg.row), found.single->operands);
  return mismatch;
}

}  // namespace

Evidence walk_evidence(RowId row, uint64_t failures, const std::map<uint32_t, uint32_t>& wrong_by_sm,
                       std::span<const uint32_t> exposed) {
  Evidence evidence{.failures = failures};
  std::array<uint32_t, kMaxSms> wrong{};
  std::array<uint32_t, kMaxSms> exposure{};
  WrongPlaces& places = evidence.by_instruction[row_of(row).name];
  for (const uint32_t sm : exposed) {
    if (sm < kMaxSms) exposure[sm] = 1;
  }
  for (const auto& [sm, count] : wrong_by_sm) {
    if (sm >= kMaxSms || count == 0) continue;
    wrong[sm] = count;
    places.sms.insert(sm);
  }
  evidence.by_sm = Concentration::of(wrong, exposure);
  return evidence;
}

Result result_of(const WalkMismatch& found, const Tally& tally, const std::map<uint32_t, uint32_t>& wrong_by_sm,
                 std::span<const uint32_t> exposed) {
  Result result{.trial = record_of(found.leg),
                .tally = tally,
                .evidence = walk_evidence(found.leg.row, tally.failures, wrong_by_sm, exposed),
                .mismatch = mismatch_of(found)};
  result.evidence.by_instruction[result.trial.instruction].lanes.insert(found.lane);
  return result;
}

}  // namespace gpusoak
