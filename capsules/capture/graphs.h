// The program's CUDA graphs. One that is ready to run can't be read any more, so each is read when it is made ready.
#pragma once

#include <map>

#include "capsules/capture/asked_node.h"

namespace gpusoak {

struct ProgramGraph {
  std::vector<AskedNode> nodes = {};  ///< each waits only for earlier ones
  std::string problem = {};           ///< why it can't be recorded
  bool is_spent = false;              ///< none of its kernels is wanted any more
};

class Graphs {
 public:
  void enter(const DriverCall& call);
  void leave(const DriverCall& call, bool succeeded);
  /// Waiting for the device would then break that graph.
  bool is_one_being_built() const { return being_built_ > 0; }
  /// Whether what this stream is given goes into a graph, and doesn't run.
  bool takes_work_of(CUstream stream) const;
  /// While one is being built. It is then part of the next node.
  void note(const MemoryEvent& event) { memory_events_.push_back(event); }
  /// The one that a cuGraphLaunch names.
  ProgramGraph& launched_by(const DriverCall& call);

 private:
  void note_new_node(const DriverCall& call);
  void read(CUgraphExec runnable, CUgraph graph);
  /// Returns the nodes that nothing in this graph waits for.
  std::vector<uint32_t> append(CUgraph graph, const std::vector<uint32_t>& after, std::vector<AskedNode>& nodes);
  static AskedNode read_node(CUgraphNode node, CUgraphNodeType type);

  int being_built_ = 0;
  std::vector<MemoryEvent> memory_events_;
  std::map<CUgraphNode, std::vector<MemoryEvent>> events_before_;
  std::map<CUgraphExec, ProgramGraph> graphs_;
};

}  // namespace gpusoak
