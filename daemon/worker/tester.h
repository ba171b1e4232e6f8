// Runs batches, and lets no mismatch of a check out until the host has confirmed it.
#pragma once

#include "daemon/worker/golden_pool.h"

namespace gpusoak {

struct Prepared {
  Job job;
  std::shared_ptr<Golden> golden;
  std::unique_ptr<Batch> batch;
  bool uploaded = false;
};

struct Finding {
  Outcome outcome = {};  ///< empty if the batch had to be thrown away
  std::optional<Mismatch> mismatch = {};

  Tally tally() const { return {outcome.trials, outcome.failures}; }
};

class Tester {
 public:
  /// Hears Running, Idle and Note.
  using Listener = std::function<void(const Message&)>;

  Tester(Device& device, GoldenPool& goldens, uint64_t salt, Listener listener)
      : device_(device), goldens_(goldens), salt_(salt), listener_(std::move(listener)) {}

  Device& device() const { return device_; }

  /// Gives the job the pool's current seed. A second thread may prepare while the first runs.
  Prepared prepare(Job job) const;
  /// Keeps the job's seed.
  Prepared prepare_exact(const Job& job) const;

  Finding run(Prepared& prepared, const Budget& budget, std::string_view phase = "");
  /// Plants an error, and throws if the comparison misses it.
  void test_comparison(const Prepared& model);
  /// The same problem as `model`, at another launch or with another fault.
  Prepared prepare_like(const Prepared& model, const Job& job) const { return prepare_with(job, model.golden); }

 private:
  Prepared prepare_with(Job job, std::shared_ptr<Golden> golden) const;
  Outcome run_batch(Prepared& prepared, const Budget& budget, std::string_view phase);
  bool confirm_golden(Prepared& prepared);
  std::optional<Finding> hold_election(Prepared& prepared, std::string_view phase);
  bool dissents_again(Prepared& prepared, const Outcome& first, std::string_view phase);
  Finding unconfirmed(Prepared& prepared, const char* why);

  Device& device_;
  GoldenPool& goldens_;
  uint64_t salt_;
  Listener listener_;
};

/// Whether SMs vote on the bits, which the host only bounds.
bool votes(const Job& job);

/// The longest that a batch may honestly take, on the slowest card.
double expected_seconds(const Job& job, const Budget& budget);

}  // namespace gpusoak
