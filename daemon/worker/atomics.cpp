#include "daemon/worker/atomics.h"

namespace gpusoak {

AtomicsFinding judge_atomics(std::span<const Playback> trials) {
  std::set<uint64_t> results;
  std::map<uint32_t, std::multiset<uint32_t>> digests_by_load;
  bool differs_off_target = false;
  LoadsSeen seen;
  for (const Playback& trial : trials) {
    seen = trial.loads.value_or(LoadsSeen());
    results.insert(trial.digests.front());
    for (const WatchedLoad& load : seen.loads) digests_by_load[load.offset].insert(load.digest);
    for (const uint32_t buffer : seen.buffers_off_target) differs_off_target |= trial.buffers.at(buffer).balance != 0;
  }
  AtomicsFinding finding;
  bool has_any_varied = false;
  // What is known of each load has added up over the trials.
  for (const auto& [offset, digest, is_shared, follows_atomic, reads_target] : seen.loads) {
    if (digests_by_load[offset].count(digest) == trials.size()) continue;
    has_any_varied = true;
    if (!follows_atomic && (is_shared || (!reads_target && !seen.stores_after_atomic)))
      finding.racing_loads.push_back(offset);
  }
  if (!finding.racing_loads.empty()) finding.atomics = Atomics::race;
  if (!has_any_varied && !differs_off_target && results.size() > 1) finding.atomics = Atomics::only_order;
  return finding;
}

}  // namespace gpusoak
