// Capsules on a simulated GPU, which runs no machine code. A trial gives the recorded result. For the tests, the code
// can instead be the name of a flaw, which spoils the last buffer under the conditions that would bring it out.
#include <thread>

#include "capsules/player/pieces.h"
#include "capsules/player/simulated_stepper.h"

namespace gpusoak {
namespace {

constexpr uint32_t kTrialsPerBatch = 20;
constexpr uint32_t kInstructions = 24;
constexpr uint32_t kRacingInstruction = 0x120;

class SimulatedCapsule final : public LoadedCapsule {
 public:
  SimulatedCapsule(const Recording& recording, const Patches& patches) : recording_(recording), patches_(patches) {
    if (has_flaw("address_taken")) throw AddressTaken("its address is taken");
    if (has_flaw("invalid_code")) throw DeviceError("the simulated driver refuses its code");
  }

  uint32_t most_blocks_per_sm() const override { return 4; }

  Execution execution() override {
    const bool has_atomics =
        std::ranges::any_of(std::array{"rounding", "list", "lost_update", "small_race", "last_wins"},
                            [&](const char* flaw) { return has_flaw(flaw); });
    Execution execution{.has_atomics = patches_.global_accesses && has_atomics};
    for (uint32_t i = 0; patches_.any() && i < kInstructions; ++i) execution.instructions.push_back(16 * i);
    return execution;
  }

  Playback run(const Conditions& conditions, const Budget& budget, uint64_t salt) override {
    const auto start = Clock::now();
    Playback all;
    for (uint32_t trial = 0; trial < std::min(budget.trials, kTrialsPerBatch); ++trial) {
      Playback one = recording_.capsule.kind == Capsule::launch ? play_launch(conditions, salt, trial, all)
                                                                : play_step(conditions, salt, trial, all);
      if (all.failures() == 0) {
        all.wrong_piece = std::move(one.wrong_piece);
        all.buffers = std::move(one.buffers);
        all.differences = std::move(one.differences);
      }
      all.digests.push_back(one.digests.front());
    }
    if (conditions.watches_accesses) {
      const bool races = has_flaw("lost_update") || has_flaw("small_race");
      all.accesses = {{{kRacingInstruction, races ? dice_.word() : 0, true}}};
    }
    if (budget.trials > kMostTrialsPerBatch) std::this_thread::sleep_until(start + budget.time);
    all.device_seconds = std::chrono::duration<double>(Clock::now() - start).count();
    return all;
  }

  std::vector<Bytes> sample(const Conditions& conditions) override {
    if (has_flaw("crash")) throw DeviceError("a simulated device trap", DeviceError::Cause::kernel);
    if (has_flaw("hang")) std::this_thread::sleep_for(std::chrono::minutes(1));
    std::vector<Bytes> contents = recording_.after;
    if (contents.empty() || contents.back().size() < 16) return contents;
    Bytes& output = contents.back();
    if (has_flaw("wrong_recording")) output[3] = 0x55;
    if (has_flaw("rounding") || has_flaw("small_race")) output[0] ^= dice_.below(4);
    if (has_flaw("list") && dice_.below(2) == 0) std::swap_ranges(&output[0], &output[4], &output[8]);
    if (has_flaw("last_wins")) output[3] ^= dice_.below(64);
    if (shows_flaw(conditions)) output[10] ^= 0x80 | dice_.below(0x80);
    return contents;
  }

 private:
  bool has_flaw(std::string_view name) const {
    return !recording_.code.empty() && std::ranges::equal(recording_.code.front(), name);
  }

  Playback play_launch(const Conditions& conditions, uint64_t salt, uint32_t trial, Playback& batch) {
    std::vector<Bytes> contents = sample(conditions);
    if (conditions.fault && !contents.empty()) inject(*conditions.fault, salt, trial, contents.back(), batch);
    return compare_contents(recording_, contents);
  }

  Playback play_step(const Conditions& conditions, uint64_t salt, uint32_t trial, Playback& batch) const {
    const StepPieces pieces(recording_.capsule);
    if (!conditions.fault || pieces.all().empty()) return {.digests = {0}};
    const auto index = static_cast<uint32_t>(salt % pieces.all().size());
    WrongPiece piece{index, Bytes(pieces.all()[index].bytes)};
    const uint32_t planted = batch.planted;
    inject(*conditions.fault, salt, trial, piece.contents, batch);
    if (batch.planted == planted) return {.digests = {0}};
    return {.digests = {digest_of_piece(piece.contents)}, .wrong_piece = piece};
  }

  bool shows_flaw(const Conditions& conditions) const {
    const bool is_delayed = patches_.shared_accesses &&
                            (!conditions.delayed || std::ranges::count(*conditions.delayed, kRacingInstruction) > 0);
    return has_flaw("lost_update") || (has_flaw("needs_two_blocks") && conditions.blocks_per_sm >= 2) ||
           (has_flaw("stale_shared") && conditions.poison_shared) ||
           (has_flaw("reads_unwritten") && conditions.poison_unwritten) ||
           (has_flaw("race_between_blocks") && conditions.other_sms) || (has_flaw("needs_delay") && is_delayed);
  }

  static void inject(const Fault& fault, uint64_t salt, uint32_t trial, Bytes& output, Playback& playback) {
    const Progress progress{};
    const Frame frame{.progress = &progress, .trial_offset = trial, .slots = 1};
    const size_t words = output.size() / sizeof(Word);
    if (words == 0 || !plant(fault, frame, salt, reinterpret_cast<Word*>(output.data()), words)) return;
    ++playback.planted;
    if (fault.kind == FaultKind::hang) std::this_thread::sleep_for(std::chrono::milliseconds(fault.hang_ms));
    if (fault.kind == FaultKind::crash) throw DeviceError("a simulated device trap", DeviceError::Cause::kernel);
  }

  const Recording& recording_;
  Patches patches_;
  Dice dice_{1};
};

class SimulatedPlayer final : public Player {
 public:
  explicit SimulatedPlayer(const Card& card) : card_(card) {}

  const Card& card() const override { return card_; }
  std::string missing_for_delays() const override { return ""; }
  void reserve(std::span<const Buffer> /*buffers*/) override {}
  std::unique_ptr<LoadedCapsule> load(const Recording& recording, const Patches& patches) override {
    return std::make_unique<SimulatedCapsule>(recording, patches);
  }
  std::unique_ptr<Stepper> step_through(const Recording& recording) override {
    return load_simulated_stepper(recording);
  }

 private:
  Card card_;
};

}  // namespace

std::unique_ptr<Player> open_simulated_player(const MemoryRequest& memory, const SimulatedGpu& gpu) {
  return std::make_unique<SimulatedPlayer>(open_simulated_device(memory, gpu)->card());
}

}  // namespace gpusoak
