// The order that a program has asked for between its streams. Where that is in doubt, it counts as asked for, so that a
// sweep never reports a wait as missing which the program has.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace gpusoak {

struct StreamName {
  /// The legacy default stream takes turns with the blocking ones.
  enum Kind { legacy, blocking, non_blocking };
  uint64_t id = 0;
  Kind kind = legacy;

  bool operator<(const StreamName& other) const { return id < other.id; }
};

class StreamOrder {
 public:
  /// The nodes that this stream's next one has to wait for, as far as its earlier ones haven't.
  std::vector<uint32_t> predecessors(const StreamName& stream);
  void issue(const StreamName& stream, uint32_t node) { streams_[stream].known[stream.id] = node; }

  void record(uint64_t event, const StreamName& stream) { events_[event] = catch_up(stream); }
  void wait(const StreamName& stream, uint64_t event) { merge(catch_up(stream), events_[event]); }
  /// A pool orders the use of its memory by itself.
  void free_to_pool(const StreamName& stream) { merge(pools_, catch_up(stream)); }
  void take_from_pool(const StreamName& stream) { merge(catch_up(stream), pools_); }

  /// All that the host asks for from now on comes after these.
  void host_waits_for(const StreamName& stream) { merge(host_, catch_up(stream)); }
  void host_waits_for_event(uint64_t event) { merge(host_, events_[event]); }
  void host_waits_for_all();

 private:
  /// By stream, its latest node that is known to come first.
  using Clock = std::map<uint64_t, uint32_t>;

  struct Progress {
    Clock known;
    Clock waited_for;
  };

  static void merge(Clock& clock, const Clock& other);
  Clock& catch_up(const StreamName& stream);

  std::map<StreamName, Progress> streams_;
  std::map<uint64_t, Clock> events_;
  Clock pools_;
  Clock host_;
};

}  // namespace gpusoak
