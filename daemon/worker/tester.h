// Runs batches, and lets no mismatch of a check out until the host has confirmed it. tester.cpp has the cached trials,
// and tester_fresh.cpp the others.
#pragma once

#include <atomic>
#include <set>

#include "daemon/worker/golden_pool.h"
#include "daemon/worker/mismatch.h"
#include "kernels/plan/speeds.h"

namespace gpusoak {

/// What a batch's tiles are compared with on the device.
enum class Expected { nothing_yet, host_words, elected_words, other_sms };

struct Prepared {
  Job job;
  std::shared_ptr<Golden> golden;  ///< has no words where SMs are compared
  std::unique_ptr<Batch> batch;
  Expected expected = Expected::nothing_yet;
  bool audits = false;  ///< the host checks what the SMs agree on before each batch counts
};

struct Finding {
  Outcome outcome = {};  ///< empty if the batch had to be thrown away
  std::optional<Mismatch> mismatch = {};

  Tally tally() const { return {outcome.trials, outcome.failures}; }
  /// One trial of the batch that `job` ran, as a job that repeats it.
  Job trial_of(Job job, uint32_t trial) const;
};

class Tester {
 public:
  /// Hears Running, Idle, Flagged, Dismissal and Note.
  using Listener = std::function<void(const Message&)>;

  /// `salt` decides where faults are planted, and `fresh_seed` the data of fresh trials.
  Tester(Device& device, GoldenPool& goldens, uint64_t salt, Listener listener, uint64_t fresh_seed = 0)
      : device_(device),
        goldens_(goldens),
        salt_(salt),
        fresh_seeds_(mix(~salt ^ fresh_seed)),
        listener_(std::move(listener)) {}

  Device& device() const { return device_; }
  const Speeds& speeds() const { return speeds_; }
  /// Whether the SMs' vote decides the bits, with no host to confirm them.
  bool votes(const Job& job) const;
  /// Whether the host has the bits or bounds to check what the SMs agree on.
  bool can_audit(const Job& job) const { return !job.variant().is_modelled() || !votes(job); }

  /// Gives a cached job the pool's current seed, and any other a new one. A second thread may prepare while the first
  /// runs.
  Prepared prepare(Job job);
  /// Keeps the job's seed.
  Prepared prepare_exact(const Job& job) const;
  /// The same golden as `model`, at another launch or with another fault.
  Prepared prepare_like(const Prepared& model, const Job& job) const { return prepare_with(job, model.golden); }

  Finding run(Prepared& prepared, const Budget& budget, std::string_view phase = "");
  /// The same, for a caller that sends no Result, which would end the deadline.
  Finding run_and_idle(Prepared& prepared, const Budget& budget);
  const Listener& listener() const { return listener_; }
  /// Starts the deadline of a use of the GPU that is no job.
  void announce(const Running& running) const { listener_(running); }
  /// Decides about a fresh tile that the SMs agreed on and an audit didn't, by computing it again.
  Finding judge_doubt(const Job& trial, std::span<const Word> agreed);
  /// Plants an error, and throws if the comparison misses it.
  void test_comparison(const Prepared& model);

 private:
  /// A kernel's variant, and one of the library's algorithms for it.
  using Algorithm = std::tuple<const Kernel*, uint32_t, uint32_t>;

  enum class Control { right, differs_in_rounding, far_off };

  static constexpr const char* kWrongModel = "the host's model of the tensor cores doesn't hold on this card";

  Prepared prepare_with(Job job, std::shared_ptr<Golden> golden) const;
  Outcome run_batch(Prepared& prepared, const Budget& budget, std::string_view phase);
  bool fails_again(Prepared& prepared, const Outcome& first, std::string_view phase);
  bool is_wrong_alike(const Prepared& prepared, const Finding& finding, std::string_view phase);
  bool may_doubt_model(const Job& job) const;
  void distrust_model(const Kernel& kernel);
  void flag(const Job& trial);
  Finding dismiss(const Job& job, Resolution resolution, const char* why, const std::set<uint32_t>& outvoted_sms = {});
  Finding dismiss_right_tile(Prepared& prepared);
  Finding confirm_dissent(Prepared& again, Finding finding, std::string_view phase);

  Finding run_cached(Prepared& prepared, const Budget& budget, std::string_view phase);
  bool confirm_golden(Prepared& prepared);
  std::vector<Winner> poll_sms(const Prepared& prepared, std::string_view phase);
  std::optional<Finding> hold_election(Prepared& prepared, std::string_view phase);
  bool majority_refutes_model(const Prepared& prepared, std::string_view phase);

  Finding run_fresh(Prepared& prepared, const Budget& budget, std::string_view phase);
  Finding judge_dissent(Prepared& prepared, Finding finding, std::string_view phase);
  Finding judge_difference(Prepared& prepared, Finding finding, std::string_view phase);
  Control run_control(const Job& job, std::string_view phase);
  uint32_t usable_algorithm(const Job& job) const;

  Device& device_;
  GoldenPool& goldens_;
  uint64_t salt_;
  std::atomic<uint64_t> fresh_seeds_;
  Listener listener_;
  Speeds speeds_;
  std::set<const Kernel*> distrusted_models_;
  mutable std::mutex algorithms_mutex_;
  std::set<Algorithm> unfixed_algorithms_;
};

}  // namespace gpusoak
