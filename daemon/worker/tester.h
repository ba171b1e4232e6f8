// Runs batches, and lets no mismatch of a check out until the oracle of its kind of answer has confirmed it.
#pragma once

#include "daemon/worker/oracles.h"

namespace gpusoak {

class Tester {
 public:
  /// `salt` decides where faults are planted, and `fresh_seed` the data of fresh trials.
  Tester(Device& device, GoldenPool& goldens, uint64_t salt, Listener listener, uint64_t fresh_seed = 0)
      : runner_(device, goldens, salt, std::move(listener), fresh_seed) {}

  Device& device() const { return runner_.device(); }
  const Speeds& speeds() const { return runner_.speeds(); }
  const Listener& listener() const { return runner_.listener(); }
  /// Whether the SMs' vote decides the bits, with no host to confirm them.
  bool votes(const Job& job) { return oracle_for(job).words_for(job) == Expected::elected_words; }
  bool can_audit(const Job& job) { return oracle_for(job).can_audit(job); }

  // As in BatchRunner.
  Prepared prepare(Job job);
  Prepared prepare_exact(const Job& job) const { return runner_.prepare_exact(job); }
  Prepared prepare_like(const Prepared& model, const Job& job) const { return runner_.prepare_like(model, job); }

  Finding run(Prepared& prepared, const Budget& budget, std::string_view phase = "");
  /// Decides about a fresh tile that the SMs agreed on and an audit didn't, by computing it again.
  Finding judge_doubt(const Job& trial, std::span<const Word> agreed);
  /// Plants an error, and throws if the comparison misses it.
  void test_comparison(const Prepared& model);

 private:
  Oracle& oracle_for(const Job& job);
  Finding run_fresh(Prepared& prepared, const Budget& budget, std::string_view phase);
  bool is_wrong_alike(const Prepared& prepared, const Finding& finding, std::string_view phase);

  BatchRunner runner_;
  GoldenOracle golden_{runner_};
  VoteOracle votes_{runner_};
  ModelOracle model_{runner_, votes_};
  TwiceOracle twice_{runner_};
};

}  // namespace gpusoak
