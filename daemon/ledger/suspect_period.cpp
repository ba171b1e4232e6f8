#include "daemon/ledger/suspect_period.h"

#include <algorithm>

namespace gpusoak {
namespace {

/// A defect that spoils a share p of the trials gets through 3/p of them unseen one time in twenty.
std::optional<UnixTime> unseen_since(const Total& total) {
  if (total.tally.failures < 2) return std::nullopt;
  // The count of trials starts at the first failure, so that one would make a rare defect look common.
  const double share = static_cast<double>(total.tally.failures - 1) /
                       static_cast<double>(total.tally.trials - total.onset.clean_trials);
  return total.onset.start_of_last(3 / share);
}

}  // namespace

std::optional<SuspectPeriod> suspect_period(const Standing& standing) {
  const std::vector<EntryOf<Settled>> convictions = standing.settled_as(Resolution::convicted);
  if (convictions.empty()) return std::nullopt;
  SuspectPeriod period{convictions.front().time};
  const Total* first_wrong = nullptr;
  UnixTime last_covered = 0;
  for (const auto& [subject, total] : standing.totals) {
    if (subject.is_reproducer()) continue;
    last_covered = std::max(last_covered, total.covered_at);
    if (total.tally.failures > 0 && (first_wrong == nullptr || total.onset.failed_at < first_wrong->onset.failed_at))
      first_wrong = &total;
  }
  const auto is_silent = [](const EntryOf<Settled>& conviction) {
    return conviction.fact.kind == IncidentKind::mismatch || conviction.fact.kind == IncidentKind::link_mismatch;
  };
  if (first_wrong != nullptr && first_wrong->onset.failed_at > 0) {
    period.first_failure = std::min(period.first_failure, first_wrong->onset.failed_at);
    period.since = unseen_since(*first_wrong);
  } else if (last_covered > 0 && std::ranges::none_of(convictions, is_silent)) {
    period.since = last_covered;
  }
  if (!period.since) return period;
  // A card that the driver failed first may have gone on giving right results for a while.
  period.since = std::min(*period.since, period.first_failure);
  if (last_covered > 0) period.since = std::min(*period.since, last_covered);
  return period;
}

}  // namespace gpusoak
