// The hardware seam: everything above it is the same for real and simulated GPUs.
#pragma once

#include <array>
#include <functional>
#include <limits>

#include "kernels/core/interface.h"
#include "kernels/core/job.h"
#include "kernels/device/simulated_gpu.h"

namespace gpusoak {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr uint64_t kMiB = uint64_t{1} << 20;
constexpr uint64_t kOutputBytes = 192 * kMiB;
constexpr uint64_t kMaxGoldenBytes = 16 * kMiB;
constexpr uint64_t kMaxTileBytes = 4 * kMiB;
constexpr uint32_t kMaxSlots = 1 << 16;
/// The workspace holds what the memory check covers, and the other checks' operands. It is whole grains.
constexpr uint64_t kWorkspaceGrain = 16 * kMiB;
constexpr uint64_t kLeastWorkspace = 448 * kMiB;

/// The share of its time that a simulated GPU spends computing.
constexpr double kSimulatedDuty = 0.04;

/// The size of the workspace, in bytes or as a share of what is free.
struct MemoryRequest {
  uint64_t bytes = 0;
  double share = 0;

  uint64_t resolve(uint64_t free_bytes) const;
};

struct Card {
  bool simulated = false;
  int architecture = 0;
  uint32_t sm_count = 0;
  uint32_t shared_capacity = 0;  ///< the most bytes that one block can have
  uint32_t shared_unit = 1;      ///< allocations of shared memory are rounded up to this
  uint64_t workspace_bytes = 0;
  uint64_t workspace_asked = 0;
};

/// A batch ends at whichever comes first, but runs at least one trial.
struct Budget {
  std::chrono::microseconds time = std::chrono::hours(1);
  uint32_t trials = std::numeric_limits<uint32_t>::max();
};

struct WrongTile {
  uint32_t trial = 0;
  uint32_t slot = 0;
  uint32_t tile = 0;
  uint32_t sm = kNoSm;
  std::vector<Word> words = {};
  std::vector<Word> majority = {};  ///< what the other SMs had, where SMs are compared
  uint32_t partner_sm = kNoSm;      ///< the other SM of its cluster
};

/// Where wrong tiles were, for a diagnosis. Plain data, since the device fills it in.
struct Spread {
  static constexpr uint32_t kTileClasses = 32;

  uint32_t sm_tiles[kMaxSms];
  uint32_t sm_wrong_tiles[kMaxSms];
  uint32_t wrong_by_tile[kTileClasses];  ///< by tile number, modulo the size
  uint32_t wrong_elsewhere;              ///< in any slot but that of the first wrong tile
};

/// What the comparison saw in one batch.
struct Outcome {
  uint32_t trials = 0;
  uint32_t failures = 0;
  uint32_t planted = 0;
  double device_seconds = 0;
  Spread spread = {};
  std::optional<WrongTile> first_wrong = {};
  uint64_t first_seed = 0;
  std::vector<Word> last_majority = {};     ///< the last trial's tile, where SMs are compared
  std::optional<double> stated_speed = {};  ///< work per second, from a device whose time says nothing about that
};

/// One trial's whole output.
struct Sample {
  std::vector<Word> words;
  std::vector<uint32_t> stamps;
  double launch_seconds = 0;  ///< of the kernel alone
};

/// A job that is ready to run, any number of times. Only one batch of a device runs at a time.
class Batch : public Interface {
 public:
  virtual void expect(std::span<const Word> golden) = 0;
  /// Poisons, launches and compares, trial after trial. `salt` varies where faults are planted. Fresh trials go on from
  /// the seed at which the last run ended.
  virtual Outcome run(const Budget& budget, uint64_t salt) = 0;
  /// Runs one trial and compares nothing.
  virtual Sample sample() = 0;
};

/// The SMs that a launch may not use, in rising order.
using Placement = std::vector<uint32_t>;

/// Before Ampere, a block that needs no shared memory fits beside a fence.
constexpr int kLeastFencedArchitecture = 80;

/// A real or simulated GPU, as checks and capsules both have it.
class OpenGpu : public Interface {
 public:
  virtual const Card& card() const = 0;
  /// Keeps what `use` runs off these SMs. The fence ends by itself after `most_seconds`, and the work then goes on
  /// with all SMs. Returns whether the fence held until the end. Nothing on a simulated GPU depends on an SM but a
  /// planted fault, which the caller sees to.
  virtual bool confine(const Placement& /*closed*/, double /*most_seconds*/, const std::function<void()>& use) {
    use();
    return card().architecture >= kLeastFencedArchitecture;
  }
};

class Device : public OpenGpu {
 public:
  /// The most blocks of this job that fit on one SM.
  virtual uint32_t max_blocks_per_sm(const Job& job) const = 0;
  /// May be called, like Batch::expect, from a second thread while another batch runs.
  virtual std::unique_ptr<Batch> prepare(const Job& job) = 0;
};

/// CUDA's UUID of a card, spelled as NVML spells it.
std::string uuid_text(const char (&bytes)[16]);

/// Opens the GPU with this UUID, or without one, the first that CUDA shows. Only the first can be used from a second
/// thread.
std::unique_ptr<Device> open_cuda_device(const std::string& uuid, const MemoryRequest& memory);
std::unique_ptr<Device> open_simulated_device(const MemoryRequest& memory, const SimulatedGpu& gpu = {});

}  // namespace gpusoak
