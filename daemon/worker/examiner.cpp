#include "daemon/worker/examiner.h"

#include <algorithm>

namespace gpusoak {
namespace {

constexpr Budget kRecheck{std::chrono::milliseconds(100)};
constexpr std::chrono::seconds kOpinionTime{1};
/// The searches get as much time as the plan until they have had this, and then a share of it.
constexpr std::chrono::seconds kEagerSearch{60};
constexpr double kSearchShare = 0.1;
constexpr double kLongestFenceSeconds = 8;

}  // namespace

Seconds Examiner::paced(const std::function<void()>& use) {
  pace_.wait([this](const Message& message) { obey(message); });
  const auto start = Clock::now();
  use();
  pace_.count_batch(start);
  return Clock::now() - start;
}

void Examiner::report(const Result& result) {
  parent_.send(result);
  if (result.mismatch && on_mismatch_) on_mismatch_(result);
  const auto is_its_own = [&](const SmSearch& search) { return search.trial.kernel == result.trial.kernel; };
  if (result.evidence.search && std::ranges::none_of(searches_, is_its_own))
    searches_.push_back(*result.evidence.search);
}

void Examiner::search(Seconds spent) {
  const auto next = [&] {
    return std::ranges::find_if(searches_, [&](const SmSearch& search) {
      return engine_.has_at_hand(search.trial.subject()) && !impossible_.contains(search.trial.kernel) &&
             state_of(search).kind == SearchState::under_way;
    });
  };
  if (next() == searches_.end()) return;
  owed_ += spent * (searched_ < kEagerSearch ? 1 : kSearchShare);
  for (auto search = next(); search != searches_.end() && owed_ > Seconds(0); search = next()) {
    const Seconds taken = paced([&] { search_once(*search); });
    owed_ -= taken;
    searched_ += taken;
    // A failure that doesn't come back must not hold up the search for one that does.
    if (search->at({}).tally.failures == 0) searches_.splice(searches_.end(), searches_, search);
  }
}

void Examiner::search_once(SmSearch& search) try {
  PlacedTally placed{state_of(search).closed};
  const Probe probe = engine_.probe(search.trial, placed.closed);
  const double fence_seconds = std::min(1 + 2 * probe.longest_seconds, kLongestFenceSeconds);
  parent_.send(Running{search.trial, "diagnosis", fence_seconds + 2 * probe.longest_seconds});
  Result counts;
  const auto run = [&] { counts = probe.run(probe.budget); };
  bool has_held = placed.closed.empty();
  if (has_held) {
    run();
  } else if (probe.can_be_confined) {
    // The driver waits for an idle GPU when it first loads a kernel, and so would wait for the fence.
    probe.run({probe.budget.time, 1});
    has_held = engine_.gpu().confine(placed.closed, fence_seconds, run);
  }
  placed.tally = has_held ? counts.tally : Tally();
  placed.failing_batches = placed.tally.failures > 0 ? 1 : 0;
  placed.refusals = has_held ? 0 : 1;
  const SmSearch more{search.trial, search.sm_count, {placed}};
  search += more;
  parent_.send(Placed{more, counts.device_seconds});
} catch (const UnsupportedJob&) {
  impossible_.insert(search.trial.kernel);
} catch (const UsageError&) {
  impossible_.insert(search.trial.kernel);
}

void Examiner::obey(const Message& message) {
  try {
    if (const auto* question = std::get_if<Question>(&message)) answer(*question);
    if (const auto* recheck = std::get_if<Recheck>(&message))
      report(engine_.test(recheck->trial, {kRecheck, "diagnosis"}));
  } catch (const UnsupportedJob&) {
    // A GPU that can't run the trial stays silent.
  } catch (const UsageError&) {
    // So does one whose build no longer has it.
  }
}

void Examiner::answer(const Question& question) {
  const Result result =
      engine_.test(question.trial, {{kOpinionTime, question.trials}, "second_opinion", question.tile});
  if (!result.mismatch) {
    // A batch that had to be thrown away says nothing either way.
    if (result.tally.trials > 0) parent_.send(Opinion{question.suspicion, Opinion::right});
  } else if (result.mismatch->fingerprint == question.fingerprint) {
    parent_.send(Opinion{question.suspicion, Opinion::same_wrong_bits});
  } else {
    parent_.send(Opinion{question.suspicion, Opinion::other_wrong_bits});
    report(result);
  }
}

}  // namespace gpusoak
