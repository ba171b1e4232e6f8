#include "daemon/ledger/incident.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "daemon/support/exit.h"

namespace gpusoak {
namespace {

uint64_t seed_of(const TrialRecord& record) {
  uint64_t seed = 0;
  const char* const end = record.seed.data() + record.seed.size();
  if (!record.seed.starts_with("0x") ||
      std::from_chars(record.seed.data() + 2, end, seed, 16) != std::from_chars_result{end, std::errc()}) {
    throw UsageError(fmt::format("the seed '{}' isn't a 64-bit hexadecimal number", record.seed));
  }
  return seed;
}

}  // namespace

std::string seed_text(uint64_t seed) { return fmt::format("{:#018x}", seed); }

TrialRecord record_of(const Job& job) {
  return {job.kernel->name,   job.form->name, job.variant().name,      seed_text(job.problem.seed),
          job.problem.extent, job.launch,     job.data != Data::cached};
}

TrialRecord record_of(const Leg& leg) {
  const Row& row = row_of(leg.row);
  return {check_name(row),         "default", "walk",  seed_text(leg.first_step), leg.steps,
          {.grid = 0, .block = 0}, true,      row.name};
}

Leg leg_of(const TrialRecord& record) {
  const std::optional<RowId> row = find_row(record.instruction);
  if (!row) throw UsageError(fmt::format("this build has no instruction '{}'", record.instruction));
  const Leg leg{*row, seed_of(record), record.extent};
  if (leg.steps > kLongestLeg || leg.end() <= leg.first_step) {
    throw UsageError(fmt::format("a trial of the walk has 1 to {} steps, and this one has {} from step {}", kLongestLeg,
                                 leg.steps, record.seed));
  }
  return leg;
}

void Mismatch::add_word(uint32_t offset, Word expected, Word actual) {
  constexpr size_t kWordsListed = 8;
  const Word mask = expected ^ actual;
  if (mask == 0) return;
  ++wrong_word_count;
  if (wrong_words.size() < kWordsListed)
    wrong_words.push_back({offset, hex_word(expected), hex_word(actual), hex_word(mask)});
  for (uint32_t bit = 0; bit < 32; ++bit) flipped_bits[bit] += mask >> bit & 1;
  unwritten |= actual == kPoison;
}

Job job_of(const TrialRecord& record) {
  const Kernel* const kernel = &record.subject().code();
  const auto form = std::ranges::find(kernel->forms, record.form, &Form::name);
  const auto variant = std::ranges::find(kernel->variants, record.variant, &Variant::name);
  if (form == kernel->forms.end() || variant == kernel->variants.end()) {
    throw UsageError(fmt::format("this build's {} has no form '{}' with a variant '{}'", record.kernel, record.form,
                                 record.variant));
  }
  if (record.fresh ? !variant->runs_fresh(*form) : !variant->runs_cached()) {
    throw UsageError(fmt::format("this build's {} ({}) has no {} trials", record.kernel, record.variant,
                                 record.fresh ? "fresh" : "cached"));
  }
  const Problem problem{seed_of(record), static_cast<uint32_t>(variant - kernel->variants.begin()), record.extent};
  return {kernel, &*form, problem, record.launch, record.fresh ? Data::repeated : Data::cached};
}

std::string launch_text(const TrialRecord& record) {
  if (record.is_leg()) return record.instruction;
  const Launch& launch = record.launch;
  std::string text = record.variant == "default" ? "" : record.variant;
  if (record.fresh) text += text.empty() ? "fresh data" : ", fresh data";
  if (launch.block == 0) return text;
  text += fmt::format("{}{} x {} threads, {} per SM", text.empty() ? "" : ", ", launch.grid, launch.block,
                      launch.blocks_per_sm);
  if (launch.stress != Stress::none) text += fmt::format(", {} stress", kStressNames[static_cast<int>(launch.stress)]);
  return launch.shuffled_threads ? text + ", shuffled threads" : text;
}

}  // namespace gpusoak
