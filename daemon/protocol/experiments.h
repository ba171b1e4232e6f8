// What sweep, replay and selftest ask of a worker, and what it answers.
#pragma once

#include <variant>

#include "daemon/ledger/incident.h"
#include "kernels/links/links.h"

namespace gpusoak {

struct SweepOrder {
  SubjectName subject = {};
  std::optional<uint32_t> trials = {};  ///< for each row
  bool qualifies = false;               ///< a capsule's sweep ends at the first difference from the recording
  std::string sanitizer = {};           ///< which patches delays into a capsule
};

struct ReplayOrder {
  TrialRecord trial = {};
  bool whole_batch = false;  ///< a crash or a hang is known only by its batch, which starts from the trial's seed
  std::optional<uint32_t> trials = {};
};

struct SelftestOrder {
  std::vector<SubjectName> checks = {};
  std::vector<LinkCheck> link_checks = {};
};

struct CapsuleTask {
  SubjectName subject = {};
  std::string file = {};
};

struct Experiment {
  std::variant<SweepOrder, ReplayOrder, SelftestOrder> order = {};
  std::optional<CapsuleTask> capsule = {};  ///< without one, it is of gpusoak's own kernels
};

struct Cell {
  Job job = {};
  Tally tally = {};
};

struct Dependence {
  std::string code = {};
  std::string text = {};
};

struct OneBlockCost {
  Launch launch = {};   ///< one that failed
  double slowdown = 0;  ///< the kernel's time at one block per SM over its time so launched
};

struct Sweep {
  std::vector<Cell> cells = {};
  std::vector<Dependence> needs = {};  ///< conditions without which no trial failed
  std::optional<Cell> smallest_failing = {};
  std::optional<Tally> without_poison = {};        ///< failing launches, run again with shared memory left as it was
  std::vector<OneBlockCost> one_block_costs = {};  ///< by rising block size

  Tally total() const {
    Tally sum;
    for (const Cell& cell : cells) sum += cell.tally;
    return sum;
  }
};

struct Replay {
  TrialRecord trial = {};  ///< as this card ran it
  Tally tally = {};
  std::optional<Mismatch> mismatch = {};  ///< the first
  std::optional<Diagnosis> diagnosis = {};
};

constexpr FaultKind kDataFaults[] = {FaultKind::bitflip, FaultKind::nan, FaultKind::stuck, FaultKind::dropped};

struct Score {
  uint32_t planted = 0;
  uint32_t caught = 0;
  uint64_t trials = 0;

  Score& operator+=(const Score& other) {
    planted += other.planted;
    caught += other.caught;
    trials += other.trials;
    return *this;
  }
};

/// In the order of kDataFaults.
using Scores = std::array<Score, std::size(kDataFaults)>;

struct Selftest {
  std::map<std::string, Scores> scores = {};        ///< by check
  std::map<std::string, std::string> lacking = {};  ///< by check, what it needs and can't find
};

}  // namespace gpusoak
