// All that the program gives the GPU during a step, in the order that it asks for.
#pragma once

#include "capsules/capture/snapshot.h"
#include "capsules/capture/stream_order.h"

namespace gpusoak {

/// It throws as a Snapshot does.
class StepTrace {
 public:
  StepTrace(ProgramState& program, uint64_t most_bytes) : program_(program), most_bytes_(most_bytes) {}

  void enter(const DriverCall& call);
  /// Of a call that has succeeded.
  void leave(const DriverCall& call);
  void note(const MemoryEvent& event) { memory_events_.push_back(event); }
  /// Needs no device, so it works while the program exits.
  Recording draft();

 private:
  uint32_t add(const AskedNode& node);
  void add_work(const StreamWork& work);
  void add_graph(const ProgramGraph& graph, const StreamName& stream);
  void require_no_graph_being_built() const;

  ProgramState& program_;
  uint64_t most_bytes_;
  std::optional<Snapshot> snapshot_;
  StreamOrder order_;
  std::vector<MemoryEvent> memory_events_;         ///< since the latest node
  std::vector<std::vector<ByteRange>> allocated_;  ///< by node
  StretchSet scratch_;                             ///< allocated within the step, and of no use to it before that
  StretchSet used_;                                ///< the nodes may have needed what these addresses held at first
};

}  // namespace gpusoak
