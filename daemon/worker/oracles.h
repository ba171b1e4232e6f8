// Who says whether a tile that the GPU has flagged is wrong: one oracle for each kind of Answer.
#pragma once

#include "daemon/worker/batch_runner.h"

namespace gpusoak {

class Oracle : public Interface {
 public:
  explicit Oracle(BatchRunner& runner) : runner_(runner) {}

  /// What a cached batch is held to.
  virtual Expected words_for(const Job& /*job*/) const { return Expected::host_words; }
  /// Whether the host has the bits or bounds to check what the SMs agree on.
  virtual bool can_audit(const Job& /*job*/) const { return true; }

  virtual Finding run_cached(Prepared& prepared, const Budget& budget, std::string_view phase);
  /// `finding` has a fresh trial that has been flagged, and its `mismatch` says how it differs.
  virtual Finding judge_fresh(Prepared& prepared, Finding finding, std::string_view phase) = 0;
  /// The host has twice found this wrong with a fresh tile that the SMs agreed on.
  virtual Finding judge_majority(const Job& trial, Mismatch mismatch);

 protected:
  BatchRunner& runner() const { return runner_; }

 private:
  BatchRunner& runner_;
};

/// The host knows every bit.
class GoldenOracle final : public Oracle {
 public:
  using Oracle::Oracle;

  Finding judge_fresh(Prepared& prepared, Finding finding, std::string_view phase) override;
};

/// The SMs vote on the bits. One that loses has to lose again, unless it is outside the host's error bounds.
class VoteOracle final : public Oracle {
 public:
  using Oracle::Oracle;

  Expected words_for(const Job& /*job*/) const override { return Expected::elected_words; }
  /// A model that doesn't hold gives no bounds either.
  bool can_audit(const Job& job) const override { return job.variant().votes(); }
  Finding run_cached(Prepared& prepared, const Budget& budget, std::string_view phase) override;
  Finding judge_fresh(Prepared& prepared, Finding finding, std::string_view phase) override;

 private:
  std::optional<Finding> hold_election(Prepared& prepared, std::string_view phase);
  Finding confirm_dissent(Prepared& again, Finding finding, std::string_view phase);
};

/// The host has a model that isn't proven for this card. It holds until the SMs agree on something else, and then they
/// vote.
class ModelOracle final : public Oracle {
 public:
  ModelOracle(BatchRunner& runner, VoteOracle& votes) : Oracle(runner), votes_(votes) {}

  bool is_distrusted(const Job& job) const { return distrusted_.contains(job.kernel); }
  Finding run_cached(Prepared& prepared, const Budget& budget, std::string_view phase) override;
  Finding judge_fresh(Prepared& prepared, Finding finding, std::string_view phase) override;
  Finding judge_majority(const Job& trial, Mismatch mismatch) override;

 private:
  void distrust(const Kernel& kernel);

  VoteOracle& votes_;
  std::set<const Kernel*> distrusted_;
};

/// A library computes a product twice. The host can only say whether rounding could explain a difference.
class TwiceOracle final : public Oracle {
 public:
  using Oracle::Oracle;

  /// The job's own algorithm, or the next that hasn't been set aside. From any thread.
  uint32_t usable_algorithm(const Job& job) const;
  Finding judge_fresh(Prepared& prepared, Finding finding, std::string_view phase) override;

 private:
  /// A kernel's variant, and one of the library's algorithms for it.
  using Algorithm = std::tuple<const Kernel*, uint32_t, uint32_t>;

  enum class Control { right, differs_in_rounding, far_off };

  Control run_control(const Job& job, std::string_view phase);

  mutable std::mutex mutex_;
  std::set<Algorithm> unfixed_algorithms_;
};

}  // namespace gpusoak
