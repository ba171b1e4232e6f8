// What a kernel's file tells the framework. docs/adding-a-kernel.md walks through it.
#pragma once

#include <chrono>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/core/form.h"

namespace gpusoak {

/// The sizes that follow from a problem.
struct Shape {
  uint32_t tile_words = 0;
  uint32_t tiles = 8;  ///< distinct tiles: the golden holds this many
  uint32_t slots = 0;  ///< 0 lets the framework pick the grid; otherwise slot n always holds tile n
  uint32_t shared_bytes = 0;
  uint64_t workspace_bytes = 0;
  uint64_t workspace_bytes_per_slot = 0;
  double work_per_slot = 0;  ///< in Load::unit; marks a variant as heavy, and its throughput is exported
  /// What one SM computes for a slot: each result of an instruction counts once. 0 counts the words of the tile.
  double results_per_slot = 0;
  uint32_t sms_filled = kMaxSms;      ///< how many SMs a routine keeps busy; a larger card isn't covered by it
  std::chrono::milliseconds wait{0};  ///< how long a trial idles on purpose
};

/// The host's reference gives every bit.
struct HostKnows {};

/// For arithmetic that IEEE 754 doesn't pin: SMs vote on the bits, and the reference only bounds the winner's error.
struct SmsVote {
  std::function<bool(uint32_t offset, Word reference, Word actual)> within_bounds;
};

/// The reference models hardware that no manual specifies. It gives every bit on the cards where it holds, and on the
/// others SMs vote.
struct HostModels {};

/// A routine computes its result twice and reports the differences, so its golden is the same for every seed.
struct ComputedTwice {
  /// Whether a tile reports more than another order of summation could explain.
  std::function<bool(const Problem&, std::span<const Word> tile)> beyond_rounding;
};

/// Who knows the right answer.
using Answer = std::variant<HostKnows, SmsVote, HostModels, ComputedTwice>;

/// What a kernel or a variant needs of the card and the machine.
struct Needs {
  int least_architecture = 0;  ///< 90 is compute capability 9.0
  int most_architecture = std::numeric_limits<int>::max();
  /// What this machine or this build lacks for a card of that architecture, or nothing.
  std::function<std::string(int architecture)> missing = [](int /*architecture*/) { return std::string(); };

  bool applies(int architecture) const {
    return least_architecture <= architecture && architecture <= most_architecture;
  }
};

/// Which kinds of trial a variant gets. One whose golden would take the host too long gets only fresh ones.
enum class Trials { all, only_cached, only_fresh };

/// A size or a kind of problem.
struct Variant {
  std::string name = "default";
  Answer answer = HostKnows{};
  Trials trials = Trials::all;
  Needs needs = {};  ///< beyond its kernel's. Where they aren't met, the kernel does without this variant.

  bool votes() const { return std::holds_alternative<SmsVote>(answer); }
  bool is_modelled() const { return std::holds_alternative<HostModels>(answer); }
  bool is_computed_twice() const { return std::holds_alternative<ComputedTwice>(answer); }
  bool runs_cached() const { return trials != Trials::only_fresh; }
  bool runs_fresh(const Form& form) const {
    return trials != Trials::only_cached && !form.is_reproducer() && (form.is_tiled() || is_computed_twice());
  }
};

using TileReference = std::function<void(const Problem&, uint32_t tile, std::span<Word> out)>;
/// Fills only the words at these offsets, for a kernel whose whole tile can take the host more than a second.
using WordReference =
    std::function<void(const Problem&, uint32_t tile, std::span<const uint32_t> offsets, std::span<Word> out)>;

/// What Problem::extent holds, for a golden that depends on the launch or the card.
enum class Extent { none, block_size, shared_capacity, architecture };

/// Somebody else's code that a check runs. It may have bugs of its own.
struct Library {
  std::string name;
  std::function<std::string()> version;  ///< only where Needs::missing gives nothing
  /// gpusoak's own checks that reach the same units in the same number format. Only they can speak for those units.
  std::function<std::vector<std::string>(int architecture)> own_checks;
};

/// How a check gets to the tensor cores.
enum class TensorUse {
  none,
  by_mma,        ///< through mma.sync
  at_full_speed  ///< through the architecture's own instructions, as jobs do
};

/// The data centre cards from Blackwell on keep mma.sync, but their main tensor cores take only tcgen05.
constexpr bool mma_reaches_main_tensor_cores(int architecture) { return architecture < 100 || architecture >= 120; }

enum class WorkUnit { operations, bytes };
constexpr const char* kWorkUnitNames[] = {"operations", "bytes"};

/// A burn-in heats a card with the hottest of the selected kernels.
enum class Heat { none, high, power_limit };

/// How a kernel shares each SM with the walk over instructions.
struct BesideWalk {
  uint32_t block = 0;         ///< a size that leaves the walk its registers; 0 for a routine
  uint32_t legs_at_once = 0;  ///< the walk's warps on each scheduler; more would crowd this kernel out
  /// Copies within the workspace bring the card up to its power limit. Only for a kernel that doesn't use the
  /// workspace.
  bool adds_traffic = false;
};

/// About a kernel's heavy variants.
struct Load {
  WorkUnit unit = WorkUnit::operations;
  Heat heat = Heat::none;
  std::optional<BesideWalk> beside_walk = {};
};

struct Kernel {
  std::string name = {};
  std::string summary = {};
  std::vector<Form> forms = {};                 ///< the first is a check, and all launch in the same way
  std::vector<Variant> variants = {Variant{}};  ///< cheapest first
  std::function<Shape(const Problem&)> shape = {};
  std::variant<TileReference, WordReference> reference = {};
  Extent extent = Extent::none;
  Needs needs = {};
  Load load = {};
  std::optional<Library> library = {};
  TensorUse tensor_use = TensorUse::none;

  /// Flips one bit of one intermediate result in the host reference, and says whether the output changed.
  std::optional<std::function<bool(uint64_t seed, uint32_t variant)>> planted_fault_shows = {};
  /// Puts a wrong tile into words, where offsets alone would mean little.
  std::function<std::string(const Problem&, std::span<const Word> expected, std::span<const Word> actual)> explain =
      [](const Problem&, std::span<const Word>, std::span<const Word>) { return std::string(); };

  bool applies(int architecture) const { return needs.applies(architecture); }
  bool reaches_main_tensor_cores(int architecture) const {
    return tensor_use == TensorUse::at_full_speed ||
           (tensor_use == TensorUse::by_mma && mma_reaches_main_tensor_cores(architecture));
  }
};

/// A kernel's file defines one of these.
struct Registration {
  explicit Registration(Kernel kernel);
};

/// Every kernel, by name.
const std::vector<Kernel>& all_kernels();
const Kernel* find_kernel(std::string_view name);

/// Overwrites at least the words at these offsets of a tile, from the host reference.
void compute_words(const Kernel& kernel, const Problem& problem, uint32_t tile, std::span<const uint32_t> offsets,
                   std::span<Word> out);
void compute_tile(const Kernel& kernel, const Problem& problem, uint32_t tile, std::span<Word> out);
/// All distinct tiles of a problem, from the host reference.
std::vector<Word> compute_golden(const Kernel& kernel, const Problem& problem);

}  // namespace gpusoak
