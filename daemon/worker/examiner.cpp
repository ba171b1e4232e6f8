#include "daemon/worker/examiner.h"

namespace gpusoak {
namespace {

constexpr Budget kRecheck{std::chrono::milliseconds(100)};
constexpr std::chrono::seconds kOpinionTime{1};

}  // namespace

void Examiner::paced(const std::function<void()>& use) {
  pace_.wait([this](const Message& message) { obey(message); });
  const auto start = Pace::Clock::now();
  use();
  pace_.count_batch(start);
}

void Examiner::report(const Result& result) {
  parent_.send(result);
  if (result.mismatch && on_mismatch_) on_mismatch_(result);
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
