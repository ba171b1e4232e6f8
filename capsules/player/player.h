// The hardware seam of capsules. A trial of a single launch restores the recorded memory, launches, and compares all of
// that memory with what it held after the recorded launch. A trial of a step is one CUDA graph, in which each node is
// followed by a look at the digests of what it has written.
#pragma once

#include <algorithm>
#include <set>

#include "capsules/format/capsule.h"
#include "capsules/player/comparison.h"
#include "kernels/device/device.h"
#include "metrics/statistics.h"

namespace gpusoak {

/// The kinds of instruction that get random delays patched in.
struct Patches {
  bool shared_accesses = false;
  bool global_accesses = false;
  bool barriers = false;

  bool any() const { return shared_accesses || global_accesses || barriers; }
};

/// The grid and the block are always the recorded ones.
struct Conditions {
  uint32_t blocks_per_sm = 1;
  Stress stress = Stress::none;
  bool other_sms = false;         ///< some SMs are taken at first, so that the blocks land elsewhere
  bool poison_shared = false;     ///< otherwise shared memory holds zeros
  bool poison_unwritten = false;  ///< of a single launch
  /// Offsets of the patched instructions that delay. Without a list, all do.
  std::optional<std::vector<uint32_t>> delayed = {};
  bool watches_accesses = false;  ///< of a patched launch
  std::optional<Fault> fault = {};

  bool operator==(const Conditions&) const = default;
};

constexpr uint32_t kMostTrialsPerBatch = 4096;

/// One instruction that reads memory, and is no atomic.
struct WatchedLoad {
  uint32_t offset = 0;
  uint32_t digest = 0;  ///< of what each thread has read there, apart from sums
  bool is_shared = false;
  bool follows_atomic = false;  ///< it has run after an atomic of its own block
  bool reads_target = false;    ///< it has read global memory that an atomic writes
  bool feeds_atomic = false;    ///< an atomic on the same shared word has followed it, as in a loop that adds floats
  uint32_t sums = 0;            ///< a digest of the shared words that it has read once atomics had finished with them
};

/// A plain store to shared memory that has come after other warps' atomics on its word, with no barrier between.
struct WatchedStore {
  uint32_t offset = 0;
  uint32_t digest = 0;  ///< of where that was, and which warps
};

struct AccessesSeen {
  std::vector<WatchedLoad> loads = {};
  bool stores_after_atomic = false;            ///< to global memory, and in the same block
  std::set<uint32_t> buffers_off_target = {};  ///< that differ in a word which no atomic has written
  std::vector<WatchedStore> stores = {};
};

struct WrongPiece {
  uint32_t index = 0;  ///< among the step's digests
  Bytes contents = {};
};

/// One batch.
struct Playback {
  std::vector<uint64_t> digests = {};  ///< of each trial's differences, so 0 if it had none
  uint32_t planted = 0;
  double device_seconds = 0;

  std::optional<AccessesSeen> accesses = {};

  // Of the first trial that differed.
  std::optional<WrongPiece> wrong_piece = {};  ///< of a step, in the first node that differed
  std::vector<BufferScore> buffers = {};
  std::vector<Difference> differences = {};  ///< up to kMostDifferences, in no order

  uint32_t failures() const { return static_cast<uint32_t>(digests.size() - std::ranges::count(digests, 0U)); }
  Tally tally() const { return {digests.size(), failures()}; }
};

/// What the patches have seen so far.
struct Execution {
  std::vector<uint32_t> instructions = {};  ///< as offsets into the kernel's code
  bool has_atomics = false;
};

/// A capsule on a GPU. Only one is there at a time, since they may want the same addresses.
class LoadedCapsule : public Interface {
 public:
  /// As many as the recorded launch had.
  virtual uint32_t most_blocks_per_sm() const = 0;
  virtual Playback run(const Conditions& conditions, const Budget& budget, uint64_t salt) = 0;

  // Of a single launch.
  /// Runs one trial, and returns what each buffer holds after it.
  virtual std::vector<Bytes> sample(const Conditions& /*conditions*/) { return {}; }
  virtual Execution execution() { return {}; }
};

/// A step or a draft on a GPU, whose nodes the host runs one at a time. Beside the memory it has a copy of it.
class Stepper : public Interface {
 public:
  /// The memory and its copy become as they were recorded, which they are at first too.
  virtual void start_again() = 0;
  /// Returns the seconds that it took. Of the conditions, the stress and the other SMs count.
  virtual double run(uint32_t node, const Conditions& conditions = {}) = 0;

  /// Where the memory differs from its copy: in each piece, from the first such byte to the last.
  virtual std::vector<BufferRange> changes() = 0;
  /// To the copy, and from it.
  virtual void keep(std::span<const BufferRange> ranges) = 0;
  virtual void restore(std::span<const BufferRange> ranges) = 0;

  virtual std::vector<uint64_t> digests(std::span<const BufferRange> pieces, bool ignores_poison) = 0;
  virtual Bytes read(const BufferRange& range) = 0;
  virtual void write(const BufferRange& range, std::span<const uint8_t> contents) = 0;
  virtual void fill(const BufferRange& range, uint8_t value) = 0;
};

/// This process uses an address that the capsule needs. Another process will most likely not.
class AddressTaken : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Its card's workspace is the most that a capsule may take.
class Player : public OpenGpu {
 public:
  /// Why no delays can be patched in, or nothing.
  virtual std::string missing_for_delays() const = 0;
  /// Keeps their addresses free. Before the first load, it needs the buffers of all capsules that are to follow.
  virtual void reserve(std::span<const Buffer> buffers) = 0;
  /// The recording must outlive the result. Throws AddressTaken or DeviceError.
  virtual std::unique_ptr<LoadedCapsule> load(const Recording& recording, const Patches& patches) = 0;
  virtual std::unique_ptr<Stepper> step_through(const Recording& recording) = 0;
};

/// Must be the process's first use of CUDA. `sanitizer` is that library's path, empty to search, or nothing if no
/// delays are wanted.
std::unique_ptr<Player> open_cuda_player(const std::string& uuid, const MemoryRequest& memory,
                                         const std::optional<std::string>& sanitizer);
/// Every capsule gives its recorded result there, unless its code is the name of a flaw in simulated_player.cpp.
std::unique_ptr<Player> open_simulated_player(const MemoryRequest& memory, const SimulatedGpu& gpu);

/// A batch of one trial that left these contents, as the device would have compared it.
Playback compare_contents(const Recording& recording, const std::vector<Bytes>& contents);
/// As the device computes it.
uint64_t digest_of_piece(std::span<const uint8_t> contents, bool ignores_poison = false);

}  // namespace gpusoak
