// Prepares and runs batches, and tells the supervisor of each use of the GPU. What a difference means is for an oracle
// to say.
#pragma once

#include <atomic>
#include <set>

#include "daemon/worker/engine.h"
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

class BatchRunner {
 public:
  BatchRunner(Device& device, GoldenPool& goldens, uint64_t salt, Listener listener, uint64_t fresh_seed)
      : device_(device),
        goldens_(goldens),
        salt_(salt),
        fresh_seeds_(mix(~salt ^ fresh_seed)),
        listener_(std::move(listener)) {}

  Device& device() const { return device_; }
  const Speeds& speeds() const { return speeds_; }
  const Listener& listener() const { return listener_; }

  /// Gives a cached job the pool's current seed, and any other a new one. A second thread may prepare while the first
  /// runs.
  Prepared prepare(Job job);
  /// Keeps the job's seed.
  Prepared prepare_exact(const Job& job) const;
  /// The same golden as `model`, at another launch or with another fault.
  Prepared prepare_like(const Prepared& model, const Job& job) const { return prepare_with(job, model.golden); }

  /// The batch's deadline runs until the next message. Tiles that aren't compared among SMs are held to `words`.
  Outcome run(Prepared& prepared, Expected words, const Budget& budget, std::string_view phase);
  /// The same, for a batch that gets no Result. A device error leaves the deadline running, so that the batch owns it.
  Outcome run_aside(Prepared& prepared, Expected words, const Budget& budget, std::string_view phase);
  /// Whether the same SM is wrong again. A routine's tiles have no SM, so there any failure counts.
  bool fails_again(Prepared& prepared, Expected words, const Outcome& first, std::string_view phase);
  /// What most SMs give for each tile of the problem.
  std::vector<Winner> poll_sms(const Prepared& prepared, std::string_view phase);
  /// Computes it a second time, and repairs it if it was wrong.
  bool confirm_golden(Prepared& prepared);

  void flag(const Job& trial) const { listener_(Flagged{record_of(trial)}); }
  Finding dismiss(const Job& job, Resolution resolution, const char* why,
                  const std::set<uint32_t>& outvoted_sms = {}) const;
  /// The device's copy of the golden, or its comparison, was wrong.
  Finding dismiss_right_tile(Prepared& prepared) const;

 private:
  Prepared prepare_with(Job job, std::shared_ptr<Golden> golden) const;

  Device& device_;
  GoldenPool& goldens_;
  uint64_t salt_;
  std::atomic<uint64_t> fresh_seeds_;
  Listener listener_;
  Speeds speeds_;
};

}  // namespace gpusoak
