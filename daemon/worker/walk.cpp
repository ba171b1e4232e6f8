#include "daemon/worker/walk.h"

#include "daemon/worker/result.h"

namespace gpusoak {
namespace {

using namespace std::chrono_literals;

/// The companion's batches get shorter as the walk nears its end, so that neither runs alone for long.
constexpr auto kShortestBeside = 8ms;

}  // namespace

void InstructionWalk::touch_each(std::string_view phase) {
  start(itinerary_.touch_each(), phase);
  finish(true);
}

void InstructionWalk::walk(Seconds length, std::string_view phase) {
  start(itinerary_.next(length), phase);
  finish(true);
}

void InstructionWalk::walk_beside(const Companion& companion, uint32_t legs_at_once, Seconds length,
                                  std::string_view phase) {
  const Seconds expected = start(itinerary_.next(length), phase, legs_at_once);
  const auto began = Clock::now();
  // The companion's batches keep ending the deadline, so a walk that hangs mustn't be accompanied for ever.
  for (Seconds spent{0}; !tester_.is_done() && spent < 4 * expected; spent = Clock::now() - began) {
    const Seconds time = std::max<Seconds>(kShortestBeside, (expected - spent) / 2);
    companion(std::chrono::duration_cast<std::chrono::microseconds>(time));
  }
  finish(false);
}

Seconds InstructionWalk::start(std::vector<Leg> legs, std::string_view phase, uint32_t legs_at_once) {
  legs_ = std::move(legs);
  const Seconds expected = itinerary_.expected_time(legs_);
  tester_.start(legs_, expected, phase, legs_at_once);
  return expected;
}

void InstructionWalk::finish(bool is_alone) {
  const Stint stint = tester_.finish(report_);
  itinerary_.measure(legs_, stint.leg_seconds);
  // Legs that an SM missed come again, so that a lap has no holes. Those that failed would only fail again.
  if (!stint.is_complete && !stint.is_disputed) return;
  itinerary_.advance(legs_);

  std::map<RowCheck, Result> results;
  for (size_t index = 0; index < legs_.size(); ++index) {
    const Leg& leg = legs_[index];
    const Row& row = row_of(leg.row);
    Result& result = results.try_emplace(row.check, Result{.trial = record_of(leg)}).first->second;
    const double fresh = fresh_results_per_sm(row, leg.steps);
    result.walked[leg.row] = leg.end();
    result.fresh += {fresh * static_cast<double>(stint.sms.size()), stint.is_complete ? fresh : 0};
    ++result.tally.trials;
    if (!stint.wrong_again.contains(index)) continue;
    std::map<uint32_t, uint32_t> wrong_by_sm;
    for (const uint32_t sm : stint.wrong_again.at(index)) wrong_by_sm[sm] = 1;
    ++result.tally.failures;
    result.evidence.add({}, walk_evidence(leg.row, 1, wrong_by_sm, stint.sms));
  }
  Result& first = results.begin()->second;
  first.planted = stint.planted;
  first.device_seconds = is_alone ? stint.device_seconds : 0;
  first.sms = sms_text(stint.sms);
  for (const auto& [check, result] : results) report_(result);
}

}  // namespace gpusoak
