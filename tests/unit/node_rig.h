// A Node and its real state file, with the test in the place of the monitor, the workers and the clock.
#pragma once

#include "daemon/ledger/state_writer.h"
#include "daemon/supervisor/node.h"
#include "tests/unit/support.h"

namespace gpusoak {

inline TrialRecord trial_in(const std::string& check, uint64_t seed = 1) {
  const Kernel& kernel = *find_kernel(check);
  return {check, kernel.forms.front().name, kernel.variants.front().name, seed_text(seed), 64, {4, 64}};
}

inline FoundGpu card(int number, int slot) {
  return {{slot, "GPU-" + std::to_string(number), "model", "", "slot " + std::to_string(slot), 90}};
}

class NodeRig {
 public:
  static constexpr size_t kGpus = 3;

  NodeRig() = default;
  NodeRig(const NodeRig&) = delete;
  NodeRig& operator=(const NodeRig&) = delete;

  /// The last process, if any, is killed.
  void start() {
    node_.reset();
    writer_.reset();
    ledger_ = writer_.emplace(open_file_disk(folder_.path() / "state.db"), StateRole::owner, boot).load(now);
    node_.emplace(config, ledger_, Origin{now, "node1", boot, ++runs_});
    node().take_inventory(inventory);
    wait(0.1);
    start_workers();
  }

  void stop_and_start() {
    save(true);
    start();
  }

  void start_workers() {
    for (const Gpu* const each : node().cards().selected())
      node().usage().set_activity(*each, Activity::testing, false, each->present, false);
    for (size_t i = 0; i < node().cards().selected().size(); ++i) hear(i, ready);
  }

  void end_worker(size_t index, Activity activity = Activity::paused) {
    node().usage().set_activity(gpu(index), activity, false, false, false);
    node().checks().worker_ended(gpu(index));
  }

  /// The monitor reports once a second, and at the end.
  void wait(double seconds) {
    for (; seconds > 0; seconds -= 1) {
      now += std::min(seconds, 1.0);
      node().advance(now, std::min(seconds, 1.0));
      if (monitor_answers) report();
      node().advance(now, 0);
      settle();
    }
  }

  void hear(size_t index, const Message& message) {
    node().checks().hear(gpu(index), message);
    settle();
  }

  void cover(size_t index, const std::string& check = "rmsd", const char* sms = "1111") {
    hear(index, Result{.trial = trial_in(check), .tally = {10, 0}, .covers = true, .sms = sms});
  }

  /// Returns the suspicion's id.
  std::string mismatch(size_t index, const TrialRecord& trial = trial_in("rmsd"), bool repeats = false) {
    hear(index, Flagged{trial});
    hear(index,
         Result{.trial = trial, .tally = {10, 1}, .mismatch = Mismatch{.wrong_words = {{}}, .repeats = repeats}});
    return gpu(index).standing.incidents.back().id;
  }

  void crash(size_t index) {
    node().checks().worker_failed(gpu(index), {"a trap", DeviceError::Cause::kernel}, trial_in("rmsd", index));
    settle();
  }

  void clear(size_t index) {
    node().clear(std::vector{gpu(index).identity()});
    settle();
  }

  /// As the supervisor does after each event.
  void settle() {
    if (ledger_.is_urgent()) save(false);
  }

  void save(bool is_last) {
    ledger_.set_urgent(false);
    writer_.value().sync({ledger_.take_journal(), now, true, is_last});  // NOLINT(bugprone-unchecked-optional-access)
  }

  Observation& seen(size_t index) { return observations[gpu(index).uuid()]; }
  Node& node() { return node_.value(); }  // NOLINT(bugprone-unchecked-optional-access): it throws before start()
  const Gpu& gpu(size_t index = 0) { return *node().cards().selected().at(index); }
  Judgement judgement(size_t index = 0) { return node().status().gpus.at(index).judgement; }
  Reason reason(size_t index = 0) { return judgement(index).reason; }

  Config config;
  UnixTime now = 1'700'000'000;
  std::string boot = "first";
  Inventory inventory{"1", {}, {card(0, 0), card(1, 1), card(2, 2)}};
  Ready ready{.card = {.sm_count = 4}};
  std::map<std::string, Observation> observations;
  bool monitor_answers = true;

 private:
  void report() {
    Survey survey;
    Census census;
    for (const FoundGpu& found : inventory.gpus) {
      const std::string& uuid = found.identity.uuid;
      survey.gpus[uuid] = observations[uuid];
      census.gpus[uuid] = {};
      observations[uuid].xids.clear();
    }
    node().take_survey(survey);
    node().watcher().take(census);
  }

  TemporaryFolder folder_{"/dev/shm/"};
  std::optional<StateWriter> writer_;
  Ledger ledger_;
  std::optional<Node> node_;
  uint64_t runs_ = 0;
};

inline std::ostream& operator<<(std::ostream& out, Reason reason) { return out << name_of(reason); }

}  // namespace gpusoak
