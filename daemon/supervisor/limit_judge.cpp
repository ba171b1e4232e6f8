#include "daemon/supervisor/limit_judge.h"

#include <algorithm>

#include "daemon/health/comparisons.h"

namespace gpusoak {
namespace {

/// Cards that are bridged in pairs may have no access to other pairs, so it takes all of the node's cards to tell.
bool is_cut_off(const Gpu& gpu, const Gpus& all) {
  bool has_others = false;
  for (const auto& [uuid, other] : all) {
    if (&other == &gpu || !other.present) continue;
    if (gpu.links.to(uuid).access != PeerAccess::none) return false;
    has_others = true;
  }
  return has_others && gpu.health.telemetry.is_raised(Reading::nvlinks_up);
}

}  // namespace

void LimitJudge::take(const CardChanges& changes) {
  if (config_.limits.empty()) return;
  for (const Gpu* const gpu : changes.arrived) {
    Review& review = records_.at(gpu->uuid());
    review.unmeasured = "its limits haven't been judged yet";
    review.awaits_measurement = true;
  }
}

Measurements LimitJudge::measure() const {
  Measurements node;
  for (const Gpu* const gpu : cards_.selected()) {
    const Vitals& vitals = gpu->health.vitals;
    CardMeasurements& card =
        node.cards.emplace_back(CardMeasurements{.identity = gpu->identity(),
                                                 .latest = gpu->health.telemetry,
                                                 .under_load = vitals.under_load(),
                                                 .seconds_under_load = vitals.seconds_under_load(),
                                                 .may_be_linked = gpu->may_be_linked(),
                                                 .has_near_memory = gpu->worker.ready.has_near_memory});
    for (const LinkCheck check : links_.checks()) card.checks.insert(name_of(check));
    for (const auto& [name, subject] : gpu->work.subjects) {
      if (!subject.selected || name.is_reproducer()) continue;
      card.checks.insert(name.kernel());
      if (subject.throughput.get() > 0) card.speeds[name.kernel()] = subject.throughput.get();
    }
    for (const auto& [receiver, link] : gpu->links.by_receiver) {
      for (const auto& [check, checked] : link.checks) {
        // In the middle of a first pass, a slow card's partners would seem as much to blame as it is.
        if (!link.passed_at || checked.bytes_per_second.get() == 0) continue;
        node.links.push_back({name_of(check), card.identity.index, cards_.at(receiver).identity().index,
                              checked.bytes_per_second.get()});
      }
    }
  }
  return node;
}

void LimitJudge::review_all() {
  const std::vector<const Gpu*> all = cards_.selected();
  Measurements node = measure();
  for (size_t i = 0; i < all.size(); ++i) {
    const Gpu& gpu = *all[i];
    warn_of(gpu, node.cards[i], node);
    std::vector<std::string>& sentences = node.cards[i].health_warnings.emplace();
    for (const auto& [code, text] : gpu.review.warnings) sentences.push_back(text);
    if (gpu.present) apply_limits(gpu, node.cards[i], node);
  }
}

void LimitJudge::warn_of(const Gpu& gpu, const CardMeasurements& measured, const Measurements& node) {
  Review& review = records_.at(gpu.uuid());
  HealthWarnings warnings = gpu.health.vitals.warnings();
  warnings.merge(compare_card(measured, node.cards));
  if (is_cut_off(gpu, cards_.all())) {
    warnings[WarningCode::no_peer_access] =
        "its NVLinks are up, yet CUDA offers no peer access to any other GPU; see nvidia-smi topo -p2p r, and check "
        "Fabric Manager";
  }
  for (const auto& [code, text] : warnings) {
    if (review.warnings.contains(code)) continue;
    recorder_.warn(gpu, text);
    recorder_.note(gpu, name_of(code), text);
  }
  review.warnings = std::move(warnings);

  const bool was_slow = !review.slow_checks.empty();
  review.slow_checks = slower_than_neighbours(measured, node.cards);
  if (!was_slow && !review.slow_checks.empty())
    recorder_.warn(gpu, "over 10% slower than the others of its model in " + join(review.slow_checks));
}

bool LimitJudge::may_lift(const Gpu& gpu, const EntryOf<Missed>& missed, bool is_configured) const {
  if (missed.run == recorder_.origin().run) return true;
  const double seconds_under_load = gpu.health.vitals.seconds_under_load();
  if (!gpu.has_first_pass(recorder_.origin().run) || seconds_under_load == 0) return false;
  const bool was_undisturbed = gpu.usage.seconds_in(Activity::yielded) == 0 && gpu.usage.holds.empty();
  return policy_.may_lift({missed.fact.limit.kind, is_configured, seconds_under_load, was_undisturbed});
}

void LimitJudge::apply_limits(const Gpu& gpu, const CardMeasurements& measured, const Measurements& node) {
  std::map<std::string, EntryOf<Missed>> standing;
  for (const EntryOf<Missed>& missed : gpu.standing.all<Missed>()) standing[missed.fact.limit.key()] = missed;
  const auto lift = [&](const EntryOf<Missed>& missed, bool is_configured) {
    if (may_lift(gpu, missed, is_configured))
      recorder_.append(gpu, Missed{missed.fact.limit, "it meets the limit now", true});
  };

  Review& review = records_.at(gpu.uuid());
  review.unmeasured.clear();
  review.awaits_measurement = false;
  for (const Limit& limit : config_.limits) {
    const Assessment assessment = assess(limit, measured, node);
    const auto earlier = standing.extract(limit.key());
    // The end of a run brings the figures up to date.
    const bool is_known = earlier && earlier.mapped().run == recorder_.origin().run &&
                          (!policy_.is_finished() || earlier.mapped().fact.text == assessment.text);
    if (assessment.outcome == Assessment::missed && !is_known) recorder_.append(gpu, Missed{limit, assessment.text});
    if (assessment.outcome == Assessment::met && earlier) lift(earlier.mapped(), true);
    if (assessment.is_unmeasured() && review.unmeasured.empty()) review.unmeasured = assessment.text;
    review.awaits_measurement |= assessment.outcome == Assessment::not_yet_measured;
  }
  for (const auto& [key, missed] : standing) {
    if (assess(missed.fact.limit, measured, node).outcome == Assessment::met) lift(missed, false);
  }
}

}  // namespace gpusoak
