#include "daemon/worker/walk_tester.h"

#include <fmt/core.h>

#include <algorithm>

#include "daemon/worker/result.h"
#include "kernels/core/majority.h"

namespace gpusoak {
namespace {

/// A leg is narrowed to one of this many pieces at a time.
constexpr uint32_t kPieces = 64;
/// With the first failure, these are enough to name an SM.
constexpr size_t kLeastReruns = 3;
/// For each launch. A GPU that is wrong everywhere would otherwise never finish one.
constexpr uint32_t kMostInvestigations = 8;
/// A card that throttles, or a batch beside the walk, may make it this much slower than its last legs were.
constexpr double kWalkSlowdown = 8;

std::vector<Leg> pieces_of(const Leg& leg) {
  const uint32_t length = (leg.steps + kPieces - 1) / kPieces;
  std::vector<Leg> pieces;
  for (uint32_t done = 0; done < leg.steps; done += length)
    pieces.push_back({leg.row, leg.first_step + done, std::min(length, leg.steps - done)});
  return pieces;
}

std::vector<uint32_t> sms_in(const Digests& digests) {
  std::set<uint32_t> sms;
  for (const Digests::Copy& copy : digests.copies) {
    if (copy.sm < kMaxSms) sms.insert(copy.sm);
  }
  return {sms.begin(), sms.end()};
}

/// The same for the same step, so that a replay audits the lane that was found wrong.
uint32_t audited_lane(const Leg& leg, const Digests& digests) { return mix(leg.first_step + leg.row) % digests.lanes; }

/// Whether the outvoted SM's result is within the error bounds, and the majority's is not.
bool is_nearer_the_truth(const WalkMismatch& found, const WrongResult& single) {
  const Row& row = row_of(found.leg.row);
  if (row.crosses_lanes()) return false;
  const uint64_t truth = host_result(found.leg.row, {&single.operands, 1});
  return is_allowed(row, truth, single.actual) && !is_allowed(row, truth, single.expected);
}

WalkMismatch with_majority_wrong(const WalkMismatch& found, const WrongResult& single) {
  return {
      found.leg, found.lane, found.actual, found.expected, kNoSm, {{single.operands, single.actual, single.expected}},
      true};
}

}  // namespace

Word WalkTester::Poll::commonest() const {
  std::map<Word, uint32_t> votes;
  for (const auto& [sm, digest] : digests) ++votes[digest];
  return std::ranges::max_element(votes, {}, [](const auto& entry) { return entry.second; })->first;
}

std::vector<uint32_t> WalkTester::Poll::sms_without(Word digest) const {
  std::vector<uint32_t> sms;
  for (const auto& [sm, given] : digests) {
    if (given != digest) sms.push_back(sm);
  }
  return sms;
}

std::optional<Word> WalkTester::Poll::digest_of(uint32_t sm) const {
  const auto found = std::ranges::find(digests, sm, &std::pair<uint32_t, Word>::first);
  return found == digests.end() ? std::nullopt : std::optional(found->second);
}

WalkTester::Poll WalkTester::poll_of(const Digests& digests, std::span<const Leg> legs, size_t index, uint32_t lane) {
  Poll poll{legs[index], lane, {}};
  for (const auto& [sm, words] : digests.copies) poll.digests.emplace_back(sm, words[index * digests.lanes + lane]);
  return poll;
}

/// Each leg and lane for which the SMs don't all have the same digest.
std::vector<std::pair<size_t, uint32_t>> WalkTester::disputed_places(const Digests& digests) {
  const std::span<const Word> first = digests.copies.front().words;
  std::vector<bool> differs(first.size());
  for (const auto& [sm, words] : digests.copies) {
    if (std::ranges::equal(words, first)) continue;
    for (size_t place = 0; place < first.size(); ++place) {
      if (words[place] != first[place]) differs[place] = true;
    }
  }
  std::vector<std::pair<size_t, uint32_t>> places;
  for (size_t place = 0; place < differs.size(); ++place) {
    if (differs[place]) places.emplace_back(place / digests.lanes, place % digests.lanes);
  }
  return places;
}

void WalkTester::announce(const Leg& leg, Seconds expected) const {
  listener_(Running{record_of(leg), phase_, kWalkSlowdown * expected.count()});
}

void WalkTester::start(std::vector<Leg> legs, Seconds expected, std::string_view phase, uint32_t legs_at_once) {
  legs_ = std::move(legs);
  expected_ = expected;
  phase_ = phase;
  planted_ = 0;
  announce(legs_.back(), expected_);
  walker_->start(legs_, legs_at_once, expected_);
}

Digests WalkTester::collect(std::span<const Leg> legs, Seconds expected) {
  // A batch beside the walk has ended the deadline that its start began.
  announce(legs.back(), expected);
  Digests digests = walker_->finish();
  planted_ += faults_.plant(legs, digests, hang_timeout_ + kWalkSlowdown * expected + Seconds(kHangMarginSeconds));
  listener_(Idle{});
  return digests;
}

Stint WalkTester::finish(const Report& report) {
  const Digests digests = collect(legs_, expected_);
  Stint stint{.planted = planted_, .leg_seconds = digests.leg_seconds, .device_seconds = digests.device_seconds};
  if (digests.copies.size() < kLeastVoters) return stint;
  stint.sms = sms_in(digests);
  stint.is_complete = stint.sms.size() >= card_.sm_count;

  // Reruns overwrite the digests, so all that is needed of them is taken first.
  std::vector<Poll> audits;
  std::vector<std::pair<Poll, uint32_t>> dissents;
  std::set<std::pair<RowId, uint32_t>> seen;
  std::set<size_t> disputed_legs;
  for (const auto& [index, lane] : disputed_places(digests)) {
    disputed_legs.insert(index);
    const Poll poll = poll_of(digests, legs_, index, lane);
    for (const uint32_t sm : poll.sms_without(poll.commonest())) {
      const std::pair place(poll.leg.row, sm);
      if (convicted_.contains(place)) stint.wrong_again[index].insert(sm);
      if (convicted_.contains(place) || seen.contains(place) || dissents.size() == kMostInvestigations) continue;
      seen.insert(place);
      dissents.emplace_back(poll, sm);
    }
  }
  for (size_t index = 0; index < legs_.size(); ++index) {
    const Leg& leg = legs_[index];
    if (leg.steps == 1 && !disputed_legs.contains(index))
      audits.push_back(poll_of(digests, legs_, index, audited_lane(leg, digests)));
  }

  stint.is_disputed = !disputed_legs.empty();
  for (const auto& [poll, sm] : dissents) {
    if (convicted_.contains({poll.leg.row, sm})) continue;
    if (const std::optional<Result> result = investigate(poll, sm)) report(*result);
  }
  for (const Poll& poll : audits) {
    if (const std::optional<Result> result = audit(poll)) report(*result);
  }
  return stint;
}

Result WalkTester::test(const Leg& leg, std::string_view phase, const std::optional<Fault>& fault) {
  const Row& row = row_of(leg.row);
  if (std::ranges::count(rows_of(check_name(row), card_.architecture), leg.row) == 0)
    throw UnsupportedJob(fmt::format("this GPU has no instruction {}", row.name));
  const auto convicted = std::exchange(convicted_, {});
  const WalkFaults usual = faults_;
  if (fault) faults_ = {{{*fault}}, leg.row};
  has_dismissed_ = false;
  start({leg}, Seconds(0), phase);
  const Digests digests = collect(legs_, expected_);
  const std::string sms = sms_text(sms_in(digests));
  std::optional<Result> found;
  const bool is_compared = digests.copies.size() >= kLeastVoters;
  if (const auto places = is_compared ? disputed_places(digests) : std::vector<std::pair<size_t, uint32_t>>();
      !places.empty()) {
    const Poll poll = poll_of(digests, legs_, 0, places.front().second);
    found = investigate(poll, poll.sms_without(poll.commonest()).front());
  } else if (is_compared && leg.steps == 1) {
    found = audit(poll_of(digests, legs_, 0, audited_lane(leg, digests)));
  }
  convicted_.insert(convicted.begin(), convicted.end());
  if (fault) faults_ = usual;
  Result result = found.value_or(Result{record_of(leg), {is_compared && !has_dismissed_ ? 1U : 0U, 0}});
  result.sms = sms;
  result.planted = planted_;
  result.device_seconds = digests.device_seconds;
  return result;
}

/// Runs the leg in pieces, and gives the first in which the lane is disputed again, by this SM if there is one.
std::optional<WalkTester::Poll> WalkTester::rerun(const Poll& poll, uint32_t sm) {
  const std::vector<Leg> pieces = pieces_of(poll.leg);
  announce(poll.leg, expected_);
  walker_->start(pieces, kLegsAtOnce, Seconds(0));
  const Digests digests = collect(pieces, expected_);
  if (digests.copies.size() < kLeastVoters) return std::nullopt;
  std::optional<Poll> disputed;
  for (size_t index = 0; index < pieces.size(); ++index) {
    const Poll piece = poll_of(digests, pieces, index, poll.lane);
    const std::vector<uint32_t> outvoted = piece.sms_without(piece.commonest());
    if (std::ranges::count(outvoted, sm) > 0) return piece;
    if (!outvoted.empty() && !disputed) disputed = piece;
  }
  return disputed;
}

std::optional<Result> WalkTester::investigate(const Poll& first, uint32_t sm) {
  listener_(Flagged{record_of(first.leg)});
  const Row& row = row_of(first.leg.row);
  std::vector<Poll> polls{first};
  uint64_t trials = 1;
  while (polls.back().leg.steps > 1 || polls.size() <= kLeastReruns) {
    std::optional<Poll> again = rerun(polls.back(), sm);
    ++trials;
    if (!again) break;
    polls.push_back(*std::move(again));
  }

  // If the host's digest is that of an SM, those SMs are right, however few they are.
  const Poll& last = polls.back();
  const Word known = row.result.is_approximate() ? 0 : host_digest(last.leg, last.lane);
  const bool host_knows = !row.result.is_approximate() && last.sms_without(known).size() < last.digests.size();
  const Word right = host_knows ? known : last.commonest();
  const uint32_t right_sm = std::ranges::find(last.digests, right, &std::pair<uint32_t, Word>::second)->first;
  const std::vector<uint32_t> wrong_sms = last.sms_without(right);
  const uint32_t wrong_sm = std::ranges::count(wrong_sms, sm) > 0 ? sm : wrong_sms.front();

  std::map<uint32_t, uint32_t> wrong_by_sm;
  for (const Poll& poll : polls) {
    const Word reference = poll.digest_of(right_sm).value_or(poll.commonest());
    for (const uint32_t other : poll.sms_without(reference))
      wrong_by_sm[other] += std::ranges::count(wrong_sms, other) > 0 ? 1 : 0;
  }
  if (!host_knows && (wrong_sm == kNoSm || wrong_by_sm[wrong_sm] < 2))
    return dismiss(last.leg, Resolution::dissent, kOutvotedOnce,
                   wrong_sm == kNoSm ? std::set<uint32_t>() : std::set{wrong_sm});

  WalkMismatch found{last.leg, last.lane, right, last.digest_of(wrong_sm).value_or(0), wrong_sm};
  if (last.leg.steps == 1) found.single = find_single(last, wrong_sm, right_sm);
  if (!host_knows && found.single && is_nearer_the_truth(found, *found.single))
    return result_of(with_majority_wrong(found, *found.single), {trials, polls.size()}, {}, {});
  for (const uint32_t other : wrong_sms) convicted_.emplace(last.leg.row, other);
  std::vector<uint32_t> exposed;
  for (const auto& [other, digest] : last.digests) exposed.push_back(other);
  return result_of(found, {trials, polls.size()}, wrong_by_sm, exposed);
}

std::vector<uint64_t> WalkTester::results_of(const Leg& leg, uint32_t sm, uint32_t lane) const {
  announce(leg, Seconds(0));
  std::vector<uint64_t> results = walker_->results_of(leg.row, warp_operands(leg.row, leg.first_step, lane), sm, lane);
  listener_(Idle{});
  return results;
}

/// The first result of the step in which the two SMs differ, if they do outside the walk's loop.
std::optional<WrongResult> WalkTester::find_single(const Poll& poll, uint32_t wrong_sm, uint32_t right_sm) const {
  const Leg& leg = poll.leg;
  const std::vector<uint64_t> right = results_of(leg, right_sm, poll.lane);
  std::vector<uint64_t> wrong = results_of(leg, wrong_sm, poll.lane);
  faults_.plant(leg, wrong_sm, wrong);
  const auto [expected, actual] = std::ranges::mismatch(right, wrong);
  if (expected == right.end() || actual == wrong.end()) return std::nullopt;
  return WrongResult{lane_operands(leg.row, leg.first_step, poll.lane)[expected - right.begin()], *expected, *actual};
}

/// Of a single step on which all SMs agree.
std::optional<Result> WalkTester::audit(const Poll& poll) {
  const auto& [leg, lane, digests] = poll;
  const Row& row = row_of(leg.row);
  const auto [sm, agreed] = digests.front();
  const std::vector<uint64_t> expected = lane_results(leg.row, leg.first_step, lane);
  const auto digest_of = [&](std::span<const uint64_t> results) {
    return lane_digest(digest_step(poll.leg.row, 0, results), poll.lane);
  };
  if (digest_of(expected) == agreed) return std::nullopt;

  const std::vector<uint64_t> actual = results_of(leg, sm, lane);
  if (actual.empty()) return std::nullopt;
  const auto allows = [&](uint64_t host, uint64_t device) { return is_allowed(row, host, device); };
  const auto [host, device] = std::ranges::mismatch(expected, actual, allows);
  // Which of two NaNs an instruction passes on may depend on how the compiler has ordered its operands.
  const auto is_nan = [&](uint64_t result) { return row.result.format.is_wide() && row.result.format.is_nan(result); };
  if (host == expected.end() && (digest_of(actual) == agreed || std::ranges::any_of(actual, is_nan)))
    return std::nullopt;

  listener_(Flagged{record_of(leg)});
  if (lane_results(leg.row, leg.first_step, lane) != expected) return dismiss(leg, Resolution::unresolved, kUnsureHost);
  if (host == expected.end())
    return dismiss(leg, Resolution::unresolved, "the SMs agree on a digest that their single results don't give");
  const RowOperands operands = lane_operands(leg.row, leg.first_step, lane)[host - expected.begin()];
  return result_of(WalkMismatch{leg, lane, digest_of(expected), agreed, kNoSm, {{operands, *host, *device}}, true},
                   {1, 1}, {}, {});
}

std::nullopt_t WalkTester::dismiss(const Leg& leg, Resolution resolution, const char* why,
                                   const std::set<uint32_t>& outvoted_sms) {
  const Row& row = row_of(leg.row);
  has_dismissed_ = true;
  listener_(Dismissal{resolution, fmt::format("in {} ({}), {}", check_name(row), row.name, why), outvoted_sms});
  return std::nullopt;
}

}  // namespace gpusoak
