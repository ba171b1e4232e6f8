#include "daemon/worker/atomics.h"

namespace gpusoak {
namespace {

/// One digest of each instruction, over the trials. A trial that doesn't list the instruction has another one.
class InstructionDigests {
 public:
  explicit InstructionDigests(size_t trials) : trials_(trials) {}

  void add(uint32_t offset, uint32_t digest) { digests_[offset].insert(digest); }
  bool has_varied(uint32_t offset) const {
    const std::multiset<uint32_t>& digests = digests_.at(offset);
    return digests.count(*digests.begin()) != trials_;
  }

 private:
  size_t trials_;
  std::map<uint32_t, std::multiset<uint32_t>> digests_;
};

}  // namespace

AtomicsFinding judge_atomics(std::span<const Playback> trials) {
  std::set<uint64_t> results;
  InstructionDigests digests(trials.size());
  InstructionDigests sums(trials.size());
  bool differs_off_target = false;
  AccessesSeen seen;  // what is known of each instruction has added up over the trials
  for (const Playback& trial : trials) {
    seen = trial.accesses.value_or(AccessesSeen());
    results.insert(trial.digests.front());
    for (const WatchedStore& store : seen.stores) digests.add(store.offset, store.digest);
    for (const WatchedLoad& load : seen.loads) {
      digests.add(load.offset, load.digest);
      sums.add(load.offset, load.sums);
    }
    for (const uint32_t buffer : seen.buffers_off_target) differs_off_target |= trial.buffers.at(buffer).balance != 0;
  }

  std::vector<uint32_t> racing;
  for (const WatchedStore& store : seen.stores) {
    if (digests.has_varied(store.offset)) racing.push_back(store.offset);
  }
  if (!racing.empty()) return {Atomics::racing_stores, racing};

  bool has_any_load_varied = false;
  bool has_any_sum_varied = false;
  for (const WatchedLoad& load : seen.loads) {
    if (load.feeds_atomic) continue;
    has_any_sum_varied |= sums.has_varied(load.offset);
    if (!digests.has_varied(load.offset)) continue;
    has_any_load_varied = true;
    if (!load.follows_atomic && (load.is_shared || (!load.reads_target && !seen.stores_after_atomic)))
      racing.push_back(load.offset);
  }
  if (!racing.empty()) return {Atomics::racing_loads, racing};
  const bool is_explained = !has_any_load_varied && (!differs_off_target || has_any_sum_varied) && results.size() > 1;
  return {is_explained ? Atomics::only_order : Atomics::unclear};
}

}  // namespace gpusoak
