// All that differs between `serve`, `burn-in` and `check`. Times are seconds of the run.
#pragma once

#include "daemon/report/status.h"
#include "daemon/supervisor/config.h"

namespace gpusoak {

/// Between two passes over the links, where nothing else sets their time.
constexpr double kLinkIntervalSeconds = 900;
/// What is still unsettled this long after the end of a run stays open in its verdict.
constexpr double kEndingSeconds = 120;

/// Of the cards that are idle now.
struct LinkNeed {
  bool are_alone = false;        ///< no other check is selected
  bool have_started = false;     ///< in this run
  bool are_awaited = false;      ///< by the verdict of a card
  bool are_overdue = false;      ///< a pair has had no pass for kLinkIntervalSeconds
  bool cards_are_ready = false;  ///< each has had its first pass, or can't have one
};

/// A limit that an earlier run found missed, and that a card meets after a first pass.
struct MetLimit {
  LimitKind kind = LimitKind::strict;
  bool is_configured = false;  ///< this run was given that limit too
  double seconds_under_load = 0;
  bool was_undisturbed = false;  ///< by jobs and holds
};

class RunPolicy : public Interface {
 public:
  /// It follows later changes of the config.
  static std::unique_ptr<RunPolicy> of(const Config& config);

  /// Whether the run ends by itself, with a verdict on that run alone. Otherwise it is a service.
  virtual bool has_end() const = 0;
  virtual bool stops_at_failure() const = 0;
  /// Whether it is time to end. `cards_are_done` if each has had its first pass, or can't have one.
  virtual bool has_done_its_work(double now, bool cards_are_done, bool links_have_work) const = 0;
  /// The time for which a card has fallen short of the test that the run claims.
  virtual double seconds_untested(const Usage& /*usage*/) const { return 0; }

  /// For how long a card has to be free of other processes before it is tested again.
  /// `is_announced` if they have been there since a hold.
  virtual double idle_after(bool is_announced) const = 0;
  /// No job could start on a card in exclusive-process mode while a worker has it.
  virtual bool may_take_exclusive_card() const = 0;
  /// For how much longer the cards are to be kept hot, if at all.
  virtual std::optional<double> heating_seconds(double /*now*/) const { return std::nullopt; }

  /// `since_capsules` is how long the built-in kernels have had the card.
  virtual bool are_capsules_due(double now, double since_capsules, bool has_first_pass) const;
  virtual double capsule_seconds(double now) const;

  virtual bool are_links_due(double now, const LinkNeed& need) const;
  /// Whether a link worker that got its cards at that time begins another pass.
  virtual bool links_go_on(double /*reserved_at*/, bool /*are_alone*/) const { return false; }
  /// Whether one that has made a whole pass is stopped in the middle of another.
  virtual bool cuts_links_short(double /*now*/) const { return false; }

  /// A card may miss a limit only when it is hot. So `serve` and `check` lift a miss only if they were given that limit
  /// themselves.
  virtual bool may_lift(const MetLimit& limit) const = 0;

  void interrupt() { is_interrupted_ = true; }
  /// The run has come to its end, with nothing left under way.
  void finish() { is_finished_ = true; }
  bool is_interrupted() const { return is_interrupted_; }
  bool is_finished() const { return is_finished_; }

 private:
  bool is_interrupted_ = false;
  bool is_finished_ = false;
};

}  // namespace gpusoak
